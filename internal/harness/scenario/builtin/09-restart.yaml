summary: everything is killed and started from disk, until every ISR is full
steps:
  - {do: kill, who: [everything]}
  - {do: start, who: [everything], until: [new-controller, in-sync]}
