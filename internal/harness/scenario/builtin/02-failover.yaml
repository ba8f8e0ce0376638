summary: SIGKILL to the active controller, until every broker is under a new one
steps:
  - {do: kill, who: [controller], until: [new-controller]}
