# A collector's pause that outlasts the failure timeout. The total is the broker's leaving plus its return.
#
#   kctl bench configs/scenario-long-pause.yaml --probe

summary: a broker is paused until it is fenced, and comes back half a second later
steps:
  - {do: pause, who: [victim], until: [fenced]}
  - {do: resume, who: [victim], after: 500ms, until: [in-sync]}
