blueprint:
  name: Driftline alert on a phone
  description: >-
    One notification for each visit, with its picture. Tapping it opens the visit in Driftline.
    Nothing is sent about visits while Driftline is disarmed.
  domain: automation
  homeassistant:
    min_version: 2024.10.0
  input:
    cameras:
      name: Cameras
      description: The Event entity of each camera.
      selector:
        entity:
          multiple: true
          filter:
            integration: mqtt
            domain: event
    phone:
      name: Phone
      description: It needs the Home Assistant app.
      selector:
        device:
          filter:
            integration: mobile_app
    people_only:
      name: Only people
      description: Leave out vehicles, animals and everything else.
      default: false
      selector:
        boolean:
    health:
      name: Camera health
      description: Also tell me when a camera goes offline or blind, and when it is back.
      default: true
      selector:
        boolean:

# Two cameras may see someone at the same moment.
mode: queued
max: 50

triggers:
  - trigger: state
    entity_id: !input cameras

variables:
  people_only: !input people_only
  health: !input health

conditions:
  # An entity that comes back from being unavailable shows its last event again.
  - condition: template
    value_template: >-
      {{ trigger.from_state is not none and trigger.to_state is not none
         and trigger.from_state.state != 'unavailable'
         and trigger.to_state.attributes.get('id') != trigger.from_state.attributes.get('id') }}
  # Driftline sets `notify` on the events that are news, while it is armed.
  - condition: template
    value_template: >-
      {% set event = trigger.to_state.attributes %}
      {{ event.get('notify', false) and event.kind != 'drift'
         and (health if event.kind == 'health' else event.label == 'person' or not people_only) }}

actions:
  - variables:
      picture: >-
        {{ device_entities(device_id(trigger.entity_id)) | select('match', 'image[.]')
           | first | default('') if trigger.to_state.attributes.snapshot_path else '' }}
  - domain: mobile_app
    type: notify
    device_id: !input phone
    title: "{{ trigger.to_state.attributes.camera }}: {{ trigger.to_state.attributes.what }}"
    message: >-
      {% set at = trigger.to_state.attributes.at %}
      {{- trigger.to_state.attributes.text.rstrip('.') }}.
      {{ at | timestamp_custom('At %H:%M:%S.' if as_timestamp(now()) - at < 120
                               else 'Sent late: this happened on %a %d %b at %H:%M.') }}
    # `tag` makes an event that is delivered twice replace its own notification. `url` is for iOS,
    # and `clickAction` for Android, which also needs `priority` and `ttl` to wake a sleeping phone.
    data: >-
      {% set event = trigger.to_state.attributes %}
      {{ dict({'tag': 'driftline-' ~ event.id, 'priority': 'high', 'ttl': 0}.items() | list
              + ([('image', '/api/image_proxy/' ~ picture)] if picture else [])
              + ([('url', event.link), ('clickAction', event.link)] if event.link else [])) }}
