summary: each broker in turn is stopped, started, and back in every ISR
steps:
  - {do: stop, who: [each-broker], until: [released]}
  - {do: start, who: [each-broker], until: [in-sync]}
