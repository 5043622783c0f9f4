# The steps of a Windows service group. reports.py lists what they say.
#
# This must run on Windows PowerShell 5.1. It follows service.sh, and for the same reason makes
# Automatic only what runs, and stops only what is Manual.
param($Request)
$ErrorActionPreference = 'Stop'
$ProgressPreference = 'SilentlyContinue'
Add-Type -AssemblyName System.ServiceProcess
$SERVICES = 'HKEY_LOCAL_MACHINE\SYSTEM\CurrentControlSet\Services'

function Invoke-Look {
    Read-Service
    if ($report.run -eq 'stopped' -and -not $report.opted_out) { $null = Test-Health }
    if ($report.boot -in 'on', 'off' -and (Test-Triggered)) { $report.triggers = 'fixed' }
}

function Invoke-Diagnose {
    Invoke-Look
    $account = [Security.Principal.WindowsPrincipal][Security.Principal.WindowsIdentity]::GetCurrent()
    if ($account.IsInRole([Security.Principal.WindowsBuiltInRole]::Administrator)) { $report.administrator = '' }
    $report.powershell = "$($PSVersionTable.PSVersion)"
}

function Invoke-Drain {
    Read-Service
    if ((Test-Ours) -and $report.run -eq 'running' -and $hooks.drain) {
        Assert-Hook drain
        $report.drained = ''
    }
}

function Invoke-Remove {
    Invoke-Drain
    if (-not (Test-Ours) -or $report.run -eq 'changing') { return }
    if ($hooks.drain) { Read-Busy }
    if ($report.busy -ne 'yes') { Stop-Worker }
}

function Invoke-Add {
    Read-Service -Adding
    if (-not $report.held -and $report.run -eq 'changing') {
        Wait-Settled $order.timeout
        Read-Service -Adding
    }
    if ($report.held -or $report.opted_out) { return }
    if ($report.run -eq 'changing') { throw 'it is still starting or stopping' }
    # Work may be running, so whatever fails, it is not stopped.
    if ($report.run -eq 'running') { Complete-Start; return }
    if (-not (Test-Health)) { throw $report.unhealthy }
    foreach ($file in $order.files) { Write-File $file }
    try {
        $service.Start()
        Complete-Start
    } catch {
        $report.error = Get-Cause $_
        Undo-Start
    }
}

function Complete-Start {
    if ($report.boot -ne 'on') {
        Wait-Settled $order.timeout
        if ($report.run -eq 'changing') { throw "not started after $($order.timeout) s" }
        if (Wait-Until { $report.run -ne 'running' } $Request.watch) { throw 'it did not stay up after its start' }
        Set-StartType Automatic
    }
    if (-not $hooks.undrain) { return }
    # A worker that has only just started may not be listening yet.
    if (-not (Wait-Until { try { Resume-Worker; $true } catch { $false } } $Request.linger)) { Resume-Worker }
    if ($report.run -ne 'running') { throw 'it stopped as soon as it was undrained' }
}

function Resume-Worker {
    if ($hooks.drained -and (Get-Answer drained paused unpaused) -eq 'paused-by-hand') { $report.held = 'drained' }
    else { Assert-Hook undrain }
}

# The worker may already have taken work, so it leaves as carefully as any member.
function Undo-Start {
    Read-State
    if ($report.boot -eq 'on') { Set-StartType Manual }
    $order.own_drain = $true
    Invoke-Remove
}

# A step may run on after its run has timed out or been killed, and yet start the worker. So each
# step keeps a named object for as long as its process lives.
function Test-Alone {
    $name, $other = "Global\reconcile $($order.service.ToLowerInvariant())", $null
    if ([Threading.Mutex]::TryOpenExisting($name, [ref]$other)) {
        $other.Dispose()
        $report.run = 'changing'
        if ($order.writes) { $report.error = 'an earlier step is still running on the host' }
        return $false
    }
    if ($order.writes) { $global:claim = [Threading.Mutex]::new($false, $name) }
    $true
}

function Stop-Worker {
    # Stop() would stop these too, and nothing has drained them.
    $dependents = @(if ($report.run -eq 'running') { $service.DependentServices | Where-Object { "$($_.Status)" -ne 'Stopped' } })
    if ($dependents) { throw "the running service $($dependents[0].ServiceName) depends on it" }
    if ($report.boot -eq 'on') { Set-StartType Manual }
    Read-State
    if ($report.run -eq 'running') {
        $service.Stop()
        $null = Wait-Until { $report.run -eq 'stopped' } $Request.linger
    }
    $report.Remove('busy')
    Read-Hold
}

function Set-StartType($type) {
    # Set-Service can report an error after it has worked, so the result is read back.
    $refusal = 'it had no effect'
    try { Set-Service -Name $service.ServiceName -StartupType $type } catch { $refusal = Get-Cause $_ }
    Read-State
    if ("$($service.StartType)" -ne $type) { throw "setting the start type to ${type}: $refusal" }
}

function Read-Service([switch]$Adding) {
    Read-State
    Read-Hold
    $marked = $order.marker -and (Test-Path -LiteralPath $order.marker)
    if ($marked -or ($hooks.opt_out -and (Read-Answer opt_out opted-out opted-in) -ne 'no')) { $report.opted_out = 'yes' }
    if ($Adding -or $report.run -ne 'running' -or $report.held -or -not $hooks.drained) { return }
    $answer = Read-Answer drained paused unpaused
    if ($answer -eq 'paused-by-hand' -or ($answer -eq 'yes' -and -not $order.own_drain)) { $report.held = 'drained' }
}

# A trigger starts even a Manual service. Its Action is 1 to start it, and 2 to stop it.
function Test-Triggered {
    $path = "SYSTEM\CurrentControlSet\Services\$($service.ServiceName)\TriggerInfo"
    $triggers = [Microsoft.Win32.Registry]::LocalMachine.OpenSubKey($path)
    $triggers -and @($triggers.GetSubKeyNames() | Where-Object { $triggers.OpenSubKey($_).GetValue('Action') -eq 1 })
}

function Read-State {
    try {
        $service.Refresh()
        # A method call throws where the property would only be empty.
        $status = "$($service.get_Status())"
        $type = "$($service.get_StartType())"
    } catch {
        $doesNotExist = 1060
        if ($_.Exception.GetBaseException().NativeErrorCode -ne $doesNotExist) {
            $report.unknown = Get-Cause $_
            throw
        }
        $status, $type = 'Stopped', 'Missing'
    }
    $report.run = switch -Wildcard ($status) { Stopped { 'stopped' } *Pending { 'changing' } default { 'running' } }
    $report.boot = switch ($type) { Automatic { 'on' } Manual { 'off' } Disabled { 'masked' } Missing { 'missing' } default { 'fixed' } }
}

function Read-Hold {
    $report.held = if ($report.boot -eq 'masked') { 'masked' }
    elseif ($report.run -eq 'running' -and "$($service.Status)" -eq 'Paused') { 'paused' }
    elseif ($report.run -ne 'stopped' -or $report.boot -ne 'on') { '' }
    elseif ([Environment]::TickCount -ge 0 -and [Environment]::TickCount -lt 300000) { 'booting' }
    else { 'stopped' }
}

function Read-Busy {
    if ($report.run -ne 'running' -or -not $hooks.busy -or $report.busy) { return }
    $report.busy = if ((Read-Answer busy busy idle) -eq 'no') { 'no' } else { 'yes' }
}

function Test-Ours {
    -not $report.held -or $order.force
}

function Test-Health {
    if (-not $hooks.health) { return $true }
    $outcome = Invoke-Hook health
    if ($outcome.code -ne 0) { $report.unhealthy = "the health hook: $($outcome.why)" }
    $outcome.code -eq 0
}

function Wait-Settled($seconds) {
    $null = Wait-Until { $report.run -ne 'changing' } $seconds
}

function Wait-Until($condition, $seconds) {
    $clock = [Diagnostics.Stopwatch]::StartNew()
    Read-State
    while (-not ($met = & $condition) -and $clock.Elapsed.TotalSeconds -lt $seconds) {
        Start-Sleep -Milliseconds 200
        Read-State
    }
    Read-State
    $met
}

function Read-Answer($name, $yes, $no) {
    try { Get-Answer $name $yes $no } catch { throw ($report.unknown = Get-Cause $_) }
}

# Gives yes, no or paused-by-hand, by the rules of rc_hear in service.sh.
function Get-Answer($name, $yes, $no) {
    $outcome = Invoke-Hook $name
    $answer = switch -Regex ("$($outcome.code),$($outcome.said)") {
        "^([01],$no|1,(0|no|false|inactive|disabled)?)$" { 'no'; break }
        "(?s)^0,(no|false|.*\n$no)$" { break }
        '^0,paused-by-hand$' { 'paused-by-hand'; break }
        '^0,' { 'yes' }
    }
    if ($answer -and -not $outcome.stderr) { return $answer }
    throw "the $name hook must print only $yes or $no, with nothing on stderr: $($outcome.why)"
}

function Assert-Hook($name) {
    $outcome = Invoke-Hook $name
    if ($outcome.code -ne 0) { throw "the $name hook: $($outcome.why)" }
}

# A hook has a process of its own, since it may call exit or hang.
function Invoke-Hook($name) {
    $start = New-Object Diagnostics.ProcessStartInfo ([Diagnostics.Process]::GetCurrentProcess().MainModule.FileName), $Request.hook_arguments
    $start.UseShellExecute = $false
    $start.RedirectStandardInput = $start.RedirectStandardOutput = $start.RedirectStandardError = $true
    $start.StandardOutputEncoding = [Text.Encoding]::UTF8
    # Inherited, since .NET Framework's EnvironmentVariables fails where both Path and PATH are set.
    $env:RECONCILE_HOOK = $hooks.$name
    $process = [Diagnostics.Process]::Start($start)
    $process.StandardInput.Close()
    $errors = $process.StandardError.ReadToEndAsync()
    $clock = [Diagnostics.Stopwatch]::StartNew()
    # What the hook leaves running may keep the pipes open, so its last line is the sign of its end.
    $lines = @(while (($line = $process.StandardOutput.ReadLineAsync()).Wait((Get-TimeLeft $clock)) -and
        $null -ne $line.Result -and $line.Result -ne 'RECONCILE_HOOK_ENDED') { $line.Result })
    if (-not $process.WaitForExit((Get-TimeLeft $clock))) {
        $process.Kill()
        return @{ code = -1; why = "no answer after $($order.timeout) s" }
    }
    $said = ($lines -join "`n").Trim()
    # An unread stderr may hold an error, so it can't pass for an empty one.
    $stderr = if ($errors.Wait(2000)) { ($errors.Result -replace '(?m)^#< CLIXML.*|<Objs .*</Objs>').Trim() }
    else { 'a program that it started is still running' }
    $code = if ($line.Wait(1000) -and $line.Result) { $process.ExitCode } else { -1 }
    @{ code = $code; said = $said; stderr = $stderr; why = "exit $($process.ExitCode): $said`n$stderr" }
}

function Get-TimeLeft($clock) {
    [int][Math]::Max(0, $order.timeout * 1000 - $clock.ElapsedMilliseconds)
}

function Get-Digest($path) {
    try { $bytes = [IO.File]::ReadAllBytes($path) }
    catch [IO.FileNotFoundException], [IO.DirectoryNotFoundException] { return 'missing' }
    catch { return 'unreadable' }
    [BitConverter]::ToString([Security.Cryptography.SHA256]::Create().ComputeHash($bytes)).Replace('-', '').ToLowerInvariant()
}

function Write-File($file) {
    if ((Get-Digest $file.path) -eq $file.digest) { return }
    $new = "$($file.path).reconcile"
    try {
        $null = [IO.Directory]::CreateDirectory([IO.Path]::GetDirectoryName($file.path))
        [IO.File]::WriteAllText($new, '')
        if ($file.secret) { Protect-File $new }
        [IO.File]::WriteAllBytes($new, [Convert]::FromBase64String($file.content))
        # Replace keeps the old file's access list.
        if ([IO.File]::Exists($file.path)) { [IO.File]::Replace($new, $file.path, [NullString]::Value) }
        else { [IO.File]::Move($new, $file.path) }
    } catch {
        throw "writing $($file.path): $(Get-Cause $_)"
    } finally {
        if ([IO.File]::Exists($new)) { [IO.File]::Delete($new) }
    }
}

function Protect-File($path) {
    $me = [Security.Principal.WindowsIdentity]::GetCurrent().User
    $access = "D:P(A;;FA;;;SY)(A;;FA;;;BA)(A;;FA;;;$me)"
    $account = [Microsoft.Win32.Registry]::GetValue("$SERVICES\$($service.ServiceName)", 'ObjectName', 'LocalSystem')
    if ($account -ne 'LocalSystem') {
        $reader = [Security.Principal.NTAccount]($account -replace '^\.\\', "$env:COMPUTERNAME\")
        $access += "(A;;FR;;;$($reader.Translate([Security.Principal.SecurityIdentifier])))"
    }
    $list = New-Object Security.AccessControl.FileSecurity
    $list.SetSecurityDescriptorSddlForm($access, 'Access')
    Set-Acl -LiteralPath $path -AclObject $list
}

# Not through CIM, which is slow, can hang, and is closed to ordinary accounts over SSH.
function Read-Hardware {
    $processors = [Microsoft.Win32.Registry]::LocalMachine.OpenSubKey('HARDWARE\DESCRIPTION\System\CentralProcessor')
    $report.cpus = "$($processors.SubKeyCount)"
    Add-Type -AssemblyName Microsoft.VisualBasic
    $report.memory_mib = "$((New-Object Microsoft.VisualBasic.Devices.ComputerInfo).TotalPhysicalMemory -shr 20)"
    $gpus = 0
    foreach ($driver in 'nvlddmkm', 'amdkmdag', 'amdwddmg') {
        $gpus += [Microsoft.Win32.Registry]::GetValue("$SERVICES\$driver\Enum", 'Count', 0)
    }
    $report.gpus = "$gpus"
}

function Get-Cause($failure) {
    $failure.Exception.GetBaseException().Message
}

# Unlike @{}, this tells apart group names that differ only in letter case.
$reports = [hashtable]::new()
foreach ($order in $Request.orders) {
    $report = $reports[$order.group] = @{}
    $hooks = $order.hooks
    try {
        if ($order.measure) { Read-Hardware }
        if ($order.action -eq 'measure' -or -not (Test-Alone)) { continue }
        $service = New-Object ServiceProcess.ServiceController $order.service
        try { & "Invoke-$($order.action)" } catch {
            if (-not $order.writes -or $report.unknown) { throw }
            if (-not $report.error) { $report.error = Get-Cause $_ }
            Read-State
        }
        Read-Busy
        if ($report.run -ne 'running') { continue }
        $index = 0
        foreach ($path in $order.paths) { $report["file.$(($index++))"] = Get-Digest $path }
    } catch {
        $report.unknown = Get-Cause $_
    }
}
$json = ConvertTo-Json @{ success = $true; reports = $reports } -Compress -Depth 4
$ascii = [regex]::Replace($json, '[^ -~]', { param($match) '\u{0:x4}' -f [int][char]$match.Value })
[Console]::Out.WriteLine("`n<reconcile>$ascii</reconcile>")
foreach ($each in $reports.Values) {
    foreach ($cause in $each.unhealthy, $each.unknown, $each.error) { if ($cause) { [Console]::Error.WriteLine($cause) } }
}
if ($report.error) { exit 1 }
