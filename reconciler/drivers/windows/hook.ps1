# Runs one hook. Left to itself PowerShell exits 1 on any error, which from `busy` would mean idle.
$ErrorActionPreference = 'Stop'
$ProgressPreference = 'SilentlyContinue'
$out = [IO.StreamWriter]::new([Console]::OpenStandardOutput())
$out.AutoFlush = $true
try {
    $global:LASTEXITCODE = 0
    $last = $null
    & ([scriptblock]::Create($env:RECONCILE_HOOK)) | ForEach-Object { $last = $_; $out.WriteLine("$_") }
    if ($last -is [bool]) { exit [int](-not $last) }
    exit $LASTEXITCODE
} catch {
    # The whole message of a syntax error quotes a piece of the hook, perhaps half of a secret.
    $cause = $_.Exception.GetBaseException()
    if ($cause -is [Management.Automation.ParseException]) { $out.WriteLine($cause.Errors[0].Message) }
    else { $out.WriteLine($_.Exception.Message) }
    exit 70
} finally {
    $out.WriteLine("`nRECONCILE_HOOK_ENDED")
}
