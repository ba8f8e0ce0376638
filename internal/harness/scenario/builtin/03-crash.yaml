summary: SIGKILL to a broker, until its partitions have new leaders
steps:
  - {do: kill, who: [victim], until: [fenced]}
