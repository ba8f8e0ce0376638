# On 2 November 2020 a switch at Cloudflare half failed. One member of an etcd cluster lost the leader, and could
# still reach the third member. It called one election after another, and etcd took no writes meanwhile.
# Source: https://blog.cloudflare.com/a-byzantine-failure-in-the-real-world/
#
# The cut lasts seconds here. The stores that kctl runs ask for a pre-vote before an election, or on ZooKeeper
# need a majority to give up the leader, so see whether the cut member can still depose anyone.
#
#   kctl bench configs/scenario-cloudflare-2020.yaml --network zones

summary: one member of the store loses the leader but not the third member, until the switch recovers
steps:
  - {do: cut, who: [store-follower], from: [store-leader], until: [steady]}
  - {do: heal, after: 3s, until: [steady]}
