/* A Windows service for the lab, and a way to see and set services that is not the product's.
 *
 *   worker serve NAME     what the service manager runs; steered by files in C:\workers\NAME
 *   worker install NAME | start NAME | stop NAME | show NAME | type NAME 2|3|4
 */
#include <stdio.h>
#include <windows.h>

static const char *name;
static SERVICE_STATUS_HANDLE manager;
static HANDLE stopping;

static BOOL flagged(const char *flag) {
  char path[MAX_PATH];
  snprintf(path, sizeof path, "C:\\workers\\%s\\%s", name, flag);
  return GetFileAttributesA(path) != INVALID_FILE_ATTRIBUTES;
}

static void note(const char *event) {
  FILE *events = fopen("C:\\workers\\events", "ab");
  fprintf(events, "%s %s\n", name, event);
  fclose(events);
}

static void become(DWORD state) {
  SERVICE_STATUS status = {SERVICE_WIN32_OWN_PROCESS, state, SERVICE_ACCEPT_STOP};
  SetServiceStatus(manager, &status);
}

static void WINAPI control(DWORD request) {
  if (request != SERVICE_CONTROL_STOP) return;
  note("was told to stop");
  become(SERVICE_STOP_PENDING);
  SetEvent(stopping);
}

static void WINAPI serve(DWORD count, char **arguments) {
  stopping = CreateEventA(NULL, TRUE, FALSE, NULL);
  manager = RegisterServiceCtrlHandlerA(name, control);
  become(SERVICE_START_PENDING);
  note("started");
  Sleep(300);
  become(SERVICE_RUNNING);
  WaitForSingleObject(stopping, flagged("broken-serve") ? 500 : INFINITE);
  do Sleep(300); while (flagged("slow-stop"));
  note(flagged("job") ? "killed its job" : "stopped");
  become(SERVICE_STOPPED);
}

static BOOL show(SC_HANDLE service) {
  static const char *states[] = {"", "Stopped", "StartPending", "StopPending", "Running"};
  static const char *types[] = {"", "", "Automatic", "Manual", "Disabled"};
  static QUERY_SERVICE_CONFIGA config[64];
  SERVICE_STATUS status;
  DWORD size;
  return QueryServiceStatus(service, &status) &&
         QueryServiceConfigA(service, config, sizeof config, &size) &&
         printf("%s %s", states[status.dwCurrentState], types[config->dwStartType]);
}

static BOOL manage(const char *verb, const char *value) {
  SC_HANDLE services = OpenSCManagerA(NULL, NULL, SC_MANAGER_ALL_ACCESS);
  SC_HANDLE service = OpenServiceA(services, name, SERVICE_ALL_ACCESS);
  SERVICE_STATUS status;
  char line[MAX_PATH];
  if (!strcmp(verb, "show")) return show(service);
  if (!strcmp(verb, "start")) return StartServiceA(service, 0, NULL);
  if (!strcmp(verb, "stop")) return ControlService(service, SERVICE_CONTROL_STOP, &status);
  if (!strcmp(verb, "type"))
    return ChangeServiceConfigA(service, SERVICE_NO_CHANGE, atoi(value), SERVICE_NO_CHANGE, NULL,
                                NULL, NULL, NULL, NULL, NULL, NULL);
  snprintf(line, sizeof line, "C:\\worker.exe serve \"%s\"", name);
  return NULL != CreateServiceA(services, name, name, SERVICE_ALL_ACCESS, SERVICE_WIN32_OWN_PROCESS,
                                SERVICE_DEMAND_START, SERVICE_ERROR_NORMAL, line, NULL, NULL, NULL,
                                NULL, NULL);
}

int main(int count, char **arguments) {
  SERVICE_TABLE_ENTRYA table[] = {{"", serve}, {NULL, NULL}};
  name = arguments[2];
  if (!strcmp(arguments[1], "serve")) return !StartServiceCtrlDispatcherA(table);
  return !manage(arguments[1], arguments[3]);
}
