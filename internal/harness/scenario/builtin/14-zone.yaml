summary: every host in the controller's zone goes silent
steps:
  - {do: isolate, who: [controller-zone], until: [new-controller, fenced, steady]}
