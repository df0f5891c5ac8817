description: Each of a camera's fixed regions, as free or occupied.
stages:
  occupancy:
    kind: classify
    model: resnet18
    input: regions
    classes: [free, occupied]
