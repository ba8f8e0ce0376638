summary: SIGSTOP to the controller with a write in hand, SIGCONT once it is replaced
steps:
  - {do: freeze, who: [controller], until: [new-controller]}
  - {do: resume, who: [controller], until: [stepped-down]}
