summary: the topics are created, until every broker has them
steps:
  - {do: delete-topics}
  - {do: create-topics, until: [created]}
