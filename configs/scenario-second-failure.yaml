# The controller dies while the cluster has yet to notice a dead broker, so its successor has to.
#
#   kctl bench configs/scenario-second-failure.yaml --probe

summary: a broker dies, and the controller 300 ms later
steps:
  - {do: kill, who: [victim]}
  - {do: kill, who: [controller], after: 300ms, until: [new-controller, steady]}
