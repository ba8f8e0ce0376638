summary: SIGTERM to the active controller, which resigns
steps:
  - {do: stop, who: [controller], until: [new-controller]}
