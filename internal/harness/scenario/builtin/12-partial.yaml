summary: the controller loses its brokers and keeps its store
steps:
  - {do: cut, who: [controller], from: [brokers], until: [steady]}
