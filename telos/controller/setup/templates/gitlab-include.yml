include:
  - local: .gitlab/telos.yml
