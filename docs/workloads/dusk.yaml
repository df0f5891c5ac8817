# Dusk reaches six busy road cameras at once, beside a gate that needs quick answers.
seconds: 10
partitions: 2

models:
  - name: student
    per_camera: true
    variants:
      - {name: student, item_ms: 6, tail: 1.3}
  - name: trunk
    max_batch_size: 32
    variants:
      - {name: exit1, accuracy: 0.80, fixed_ms: 0.6, item_ms: 1.4, tail: 1.1}
      - {name: exit2, accuracy: 0.88, fixed_ms: 1.0, item_ms: 2.1, tail: 1.1}
      - {name: exit3, accuracy: 0.92, fixed_ms: 3.0, item_ms: 4.0, tail: 1.1}

cameras:
  - name: road
    count: 6
    jitter_ms: 20
    stages:
      - {name: detect, model: student}
      - {name: type, model: trunk, items: 16, mean_items: 10}
    bursts: {every_s: 5, for_s: 1, factor: 3}
    drift: {at_s: 2, impact: 0.4, steps: 15, step_ms: 60}
  - name: gate
    fps: 10
    slo_ms: 100
    stages:
      - {name: detect, model: student}
