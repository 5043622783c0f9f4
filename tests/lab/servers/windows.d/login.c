/* Hands an SSH client's command to the default shell, as Windows OpenSSH does: in double quotes,
 * with nothing escaped. LOGIN_SHELL is that shell with its option, such as `cmd.exe /c`. */
#include <stdio.h>
#include <stdlib.h>
#include <windows.h>

int main(void) {
  static char line[32768];
  STARTUPINFOA startup = {
      .cb = sizeof startup,
      .dwFlags = STARTF_USESTDHANDLES,
      .hStdInput = GetStdHandle(STD_INPUT_HANDLE),
      .hStdOutput = GetStdHandle(STD_OUTPUT_HANDLE),
      .hStdError = GetStdHandle(STD_ERROR_HANDLE),
  };
  PROCESS_INFORMATION shell;
  DWORD code;
  snprintf(line, sizeof line, "%s \"%s\"", getenv("LOGIN_SHELL"), getenv("SSH_ORIGINAL_COMMAND"));
  /* With no console at all, not even a hidden one, PowerShell runs nothing and exits 0. */
  if (!CreateProcessA(NULL, line, NULL, NULL, TRUE, CREATE_NO_WINDOW, NULL, NULL, &startup, &shell))
    return 255;
  WaitForSingleObject(shell.hProcess, INFINITE);
  GetExitCodeProcess(shell.hProcess, &code);
  return code;
}
