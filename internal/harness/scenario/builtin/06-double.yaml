summary: SIGKILL to the controller and a broker together
steps:
  - {do: kill, who: [controller, victim], until: [new-controller, fenced]}
