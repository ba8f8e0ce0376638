# From 28 October 2021 Roblox was down for 73 hours. One of two causes lay in BoltDB, which held the raft log of its
# Consul servers and had become very slow to write. A leader that is slow, and not dead, fails no health check.
# Source: https://blog.roblox.com/2022/01/roblox-return-to-service-10-28-10-31-2021
#
# The figure is kctl's. A broker dies while the leader's disk is slow, to show what that costs a recovery.
# Compare it with `kctl bench crash --network zones`.
#
#   kctl bench configs/scenario-roblox-2021.yaml --network zones

summary: the store's leader writes slowly but stays the leader, and then a broker dies
steps:
  - {do: slow, who: [store-leader], fsync: 150ms}
  - {do: kill, who: [victim], after: 1s, until: [fenced]}
