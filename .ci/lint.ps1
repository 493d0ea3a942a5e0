# Parses the example scripts, and lints them too where PSScriptAnalyzer is installed.
$ErrorActionPreference = 'Stop'
$hasLinter = [bool](Get-Module -ListAvailable PSScriptAnalyzer)
$problems = foreach ($file in Get-ChildItem "$PSScriptRoot/../examples/*.ps1") {
    $errors = $null
    [void][System.Management.Automation.Language.Parser]::ParseFile($file, [ref]$null, [ref]$errors)
    $errors
    if ($hasLinter) { Invoke-ScriptAnalyzer -Path $file -Severity Warning, Error }
}
if ($problems) {
    $problems | Format-List
    exit 1
}
