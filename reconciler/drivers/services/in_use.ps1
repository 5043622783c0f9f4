# `opt_out: in-use` and `logged-in`. $asked is the one that the policy has.
# A desktop's session runs Explorer, and LogonUI too while it is locked or disconnected. Services
# and logins over SSH are in session 0. Unlike `quser`, this reads the same in every language.
function Get-Sessions($program) {
    [Diagnostics.Process]::GetProcessesByName($program).ForEach({ $_.SessionId }).Where({ $_ -ne 0 })
}
$locked = @(if ($asked -eq 'in-use') { Get-Sessions LogonUI })
if (@(Get-Sessions explorer).Where({ $_ -notin $locked }).Count) { 'opted-out' } else { 'opted-in' }
