summary: one link of the store's leader is cut
steps:
  - {do: cut, who: [store-leader], from: [store-follower], until: [steady]}
