# Gives a Windows guest a worker service that is off.
$ErrorActionPreference = 'Stop'
if (Get-Service Worker -ErrorAction SilentlyContinue) { exit }

$program = "$env:ProgramData\worker.exe"
Add-Type -OutputAssembly $program -OutputType ConsoleApplication -ReferencedAssemblies System.ServiceProcess @'
public class Worker : System.ServiceProcess.ServiceBase {
    public static void Main() { Run(new Worker { ServiceName = "Worker" }); }
}
'@
New-Service Worker -BinaryPathName $program -StartupType Manual | Out-Null
