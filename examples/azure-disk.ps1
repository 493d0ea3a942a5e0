# Attaches a new Azure data disk as T:, or detaches and deletes it.
param([Parameter(Mandatory)][ValidateSet('up', 'down')][string]$Action)
$ErrorActionPreference = 'Stop'

[string]$name = "iogauge-$env:AZURE_VM-$env:IOGAUGE_SKU-$env:IOGAUGE_GIB"
[string[]]$disk = '--resource-group', $env:AZURE_GROUP, '--name', $name

if ($Action -eq 'down') {
    az vm disk detach @disk --vm-name $env:AZURE_VM
    az disk delete @disk --yes
    exit $LASTEXITCODE
}

if (Test-Path 'T:\') { throw 'The letter T: is taken.' }
[int[]]$before = (Get-Disk).Number
az vm disk attach @disk --vm-name $env:AZURE_VM --new --sku $env:IOGAUGE_SKU --size-gb $env:IOGAUGE_GIB --caching None
if ($LASTEXITCODE -ne 0) { throw 'The disk could not be attached.' }
Update-HostStorageCache
$new = @(Get-Disk | Where-Object { $_.Number -notin $before -and $_.PartitionStyle -eq 'RAW' })
if ($new.Count -ne 1) { throw 'The new disk cannot be told from the others.' }
$new | Initialize-Disk -PartitionStyle GPT -PassThru | New-Partition -DriveLetter T -UseMaximumSize |
    Format-Volume -FileSystem NTFS -AllocationUnitSize 64KB -Confirm:$false
