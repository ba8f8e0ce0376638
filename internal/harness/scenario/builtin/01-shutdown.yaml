summary: SIGTERM to a broker, until its leaderships have moved and it may stop
steps:
  - {do: stop, who: [victim], until: [released]}
