summary: the controller's host goes silent, until every broker is under a new one
steps:
  - {do: isolate, who: [controller], until: [new-controller, resigned]}
