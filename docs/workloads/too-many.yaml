# Twelve cameras ask for a machine that can carry nine.
seconds: 10
admission: true
costs_hold: true
policies: [driftline]

models:
  - name: detector
    max_batch_size: 4
    variants:
      - {name: only, fixed_ms: 4, item_ms: 16, tail: 1.2}

cameras:
  - name: yard
    count: 12
    decode_cores: 0.07
    stages:
      - {name: detect, model: detector}
