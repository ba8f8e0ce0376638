# On 13 April 2013 a peering point degraded that two of PagerDuty's three data centres turned out to share.
# The service was built to survive the loss of one data centre, and had in effect lost two.
# Source: https://www.pagerduty.com/blog/outage-post-mortem-april-13-2013/
#
# The figures are kctl's: two zones first turn slow and lossy, and are then gone. No store has a quorum after that,
# so what is timed is the way back.
#
#   kctl bench configs/scenario-pagerduty-2013.yaml --network zones

summary: two of three zones degrade together, drop out, and come back
steps:
  - {do: slow, who: [zone:a, zone:b], delay: 100ms}
  - {do: lose, who: [zone:a, zone:b], share: 10%}
  - {do: isolate, who: [zone:a, zone:b], after: 2s}
  - {do: heal, after: 3s, until: [steady]}
