# Builds the volume T: on the blank disks in SPARE_DISKS, or takes it down again.
param([Parameter(Mandatory)][ValidateSet('up', 'down')][string]$Action)
$ErrorActionPreference = 'Stop'

[string]$claimed = Join-Path $env:TEMP 'iogauge-claimed-disks'
if (-not $env:SPARE_DISKS) { throw 'List the numbers of the spare disks in SPARE_DISKS.' }
[int[]]$numbers = $env:SPARE_DISKS -split ','
[int]$columns = if ($env:IOGAUGE_COLUMNS) { $env:IOGAUGE_COLUMNS } else { 1 }
[int]$cluster = if ($env:IOGAUGE_CLUSTER) { $env:IOGAUGE_CLUSTER } else { 65536 }

function Invoke-DiskPart([string[]]$Lines) {
    [string]$script = (New-TemporaryFile).FullName
    Set-Content -Path $script -Value $Lines -Encoding Ascii
    diskpart /s $script
    if ($LASTEXITCODE -ne 0) { throw "diskpart failed on: $Lines" }
}

if ($Action -eq 'down') {
    # Only disks that were found blank are wiped.
    if (-not (Test-Path $claimed)) { return }
    Get-StoragePool | Where-Object FriendlyName -eq 'iogauge' | ForEach-Object {
        $_ | Get-VirtualDisk | Remove-VirtualDisk -Confirm:$false
        $_ | Remove-StoragePool -Confirm:$false
    }
    Invoke-DiskPart (Get-Content $claimed | ForEach-Object { "select disk $_"; 'clean' })
    Remove-Item $claimed
    return
}

if ($columns -gt $numbers.Count) { throw "This needs $columns disks." }
if (Test-Path 'T:\') { throw 'The letter T: is taken.' }
$numbers = $numbers[0..($columns - 1)]
foreach ($number in $numbers) {
    if ((Get-Disk -Number $number).PartitionStyle -ne 'RAW') { throw "Disk $number is not blank." }
}
Set-Content -Path $claimed -Value $numbers
$numbers | ForEach-Object { Set-Disk -Number $_ -IsOffline $false }

if ($env:IOGAUGE_KIND -eq 'dynamic') {
    [string[]]$convert = $numbers | ForEach-Object { "select disk $_"; 'convert gpt'; 'convert dynamic' }
    Invoke-DiskPart ($convert + "create volume stripe disk=$($numbers -join ',')" + "format fs=ntfs unit=$cluster quick" + 'assign letter=T')
    return
}
$disk = Get-Disk -Number $numbers[0]
if ($env:IOGAUGE_KIND -eq 'spaces') {
    $members = Get-PhysicalDisk -CanPool $true | Where-Object { [int]$_.DeviceId -in $numbers }
    $pool = New-StoragePool -FriendlyName 'iogauge' -StorageSubSystemFriendlyName 'Windows Storage*' -PhysicalDisks $members
    $disk = $pool | New-VirtualDisk -FriendlyName 'iogauge' -ResiliencySettingName Simple -NumberOfColumns $columns -Interleave 64KB -UseMaximumSize | Get-Disk
}
$disk | Initialize-Disk -PartitionStyle GPT -PassThru | New-Partition -DriveLetter T -UseMaximumSize |
    Format-Volume -FileSystem NTFS -AllocationUnitSize $cluster -Confirm:$false
