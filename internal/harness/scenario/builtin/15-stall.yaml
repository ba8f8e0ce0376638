summary: the disk of the store's leader stalls
steps:
  - {do: stall, who: [store-leader], until: [steady]}
