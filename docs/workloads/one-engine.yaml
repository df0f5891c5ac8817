# How many 640×360 street cameras one engine on two cores admits, at example costs.
seconds: 10
admission: true
policies: [driftline]

models:
  - name: student
    per_camera: true
    variants:
      - {name: int8, item_ms: 5.9}
  - name: trunk
    variants:
      - {name: exit1, item_ms: 1.5}

cameras:
  - name: street
    count: 25
    # For each frame, 2.5 ms of decoding, 2.8 of other work and 5.9 of waiting for the lock.
    decode_cores: 0.056
    stages:
      - {name: detect, model: student}
      - {name: type, model: trunk}
