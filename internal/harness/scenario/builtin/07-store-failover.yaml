summary: SIGKILL to the controller and the store's own leader together
steps:
  - {do: kill, who: [store-leader, controller], until: [new-controller]}
