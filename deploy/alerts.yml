# Prometheus alert rules for Gantry; docs/metrics.md describes the series.
#
# Scrape each Gantry cluster as one job whose name starts with "gantry". The leader's series
# move to another instance at a failover, so the rules take the maximum over a job.
groups:
  - name: gantry-cluster
    rules:
      - alert: GantryNodeDown
        expr: up{job=~"gantry.*"} == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot be scraped. See gantryctl cluster status."
      - alert: GantryNoLeader
        expr: max by (job) (gantry_raft_has_leader) == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "There is no leader, so writes fail. A majority of the nodes must be running and connected."
      - alert: GantryLeaderNotScraped
        expr: max by (job) (gantry_reporting) == 0 and max by (job) (gantry_raft_has_leader) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "No scraped node reports brokers and lag, so their alerts cannot fire. Scrape every node."
      - alert: GantryPeerUnreachable
        expr: min by (job, peer) (gantry_raft_peer_up) == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.peer }} does not answer another node. See gantryctl cluster status."
      - alert: GantryLeaderFlapping
        expr: max by (job) (increase(gantry_raft_leader_changes_total[15m])) > 5
        labels: {severity: warning}
        annotations:
          summary: "The leader keeps changing. Check the disks and the network, or raise --election-timeout."
      # Nodes are scraped at different moments, so a difference in entries would grow with the load.
      - alert: GantryReplicaBehind
        expr: gantry_raft_applied_index < on (job) group_left max by (job) (gantry_raft_applied_index offset 2m)
        for: 3m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} lacks entries that were applied elsewhere two minutes ago."
      - alert: GantrySnapshotsFailing
        expr: increase(gantry_raft_snapshots_total{result="failed"}[10m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot take snapshots, so its log keeps growing. Check its disk."

  - name: gantry-requests
    rules:
      - alert: GantryRequestsFailing
        expr: >-
          sum by (job, instance) (rate(gantry_requests_total{reply=~"1|2|14"}[5m]))
          / sum by (job, instance) (rate(gantry_requests_total[5m])) > 0.05
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Over 5% of the requests to {{ $labels.instance }} fail."
      - alert: GantryCommitsSlow
        expr: histogram_quantile(0.99, sum by (job, instance, le) (rate(gantry_request_duration_seconds_bucket{code="15"}[5m]))) > 0.5
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Over 1% of the commits to {{ $labels.instance }} take more than 0.5 s. Check the disks."
      - alert: GantryRequestsDenied
        expr: sum by (job, surface, reason) (rate(gantry_denied_requests_total[5m])) > 0.1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.surface }} requests keep being refused ({{ $labels.reason }}). The logs say whose."
      - alert: GantryACLFileBroken
        expr: gantry_acl_last_reload_successful == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot load its ACL file and keeps the old accounts. Its log says why."

  - name: gantry-certificates
    rules:
      # If your certificates last 30 days or less, lower both thresholds.
      - alert: GantryCertificateExpiring
        expr: 7 * 86400 <= gantry_certificate_expiry_timestamp_seconds - time() < 30 * 86400
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.subject }} in --{{ $labels.flag }} of {{ $labels.instance }} expires within 30 days. Renew it."
      - alert: GantryCertificateAboutToExpire
        expr: gantry_certificate_expiry_timestamp_seconds - time() < 7 * 86400
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.subject }} in --{{ $labels.flag }} of {{ $labels.instance }} expires within 7 days, or has expired. Renew it."

  - name: gantry-brokers
    rules:
      - alert: GantryNameServersDown
        expr: max by (job) (gantry_name_servers_up) == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "No real name server answers, so a broker's failover would go unnoticed."
      - alert: GantryBrokerUnreachable
        expr: max by (job, broker) (gantry_broker_up) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.broker }} cannot be read, so lag on its topics is unknown. See gantryctl broker list."
      - alert: GantryBrokerLostData
        expr: max by (job, broker) (gantry_broker_losses) > 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.broker }} has lost offsets, topics or groups. See gantryctl drift."
      - alert: GantryBrokerHeld
        expr: max by (job, broker) (gantry_broker_held) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.broker }} is on hold until gantryctl drift repair or drift accept."
      - alert: GantryChangesPending
        expr: max by (job, broker) (gantry_broker_pending_changes) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Changes have yet to reach {{ $labels.broker }}. See gantryctl broker list."
      - alert: GantryChangesUnconfirmed
        expr: max by (job, broker) (gantry_broker_unconfirmed_changes) > 0
        labels: {severity: warning}
        annotations:
          summary: "A change may not have reached {{ $labels.broker }}. See gantryctl broker list."

  - name: gantry-groups
    rules:
      # Choose thresholds that suit your traffic. A broker that is down takes only its own part out of the sum.
      - alert: GantryGroupLagging
        expr: sum by (job, group, topic) (max by (job, group, topic, broker) (gantry_group_lag_messages)) > 10000
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.group }} is over 10,000 messages behind on {{ $labels.topic }}."
      - alert: GantryGroupBehind
        expr: max by (job, group, topic) (gantry_group_lag_seconds) > 900 and on (job, group) gantry_group_members > 0 unless on (job, group) gantry_group_paused
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.group }} is over 15 minutes behind on {{ $labels.topic }}. See gantryctl group describe."
      - alert: GantryGroupStalled
        expr: max by (job, group, topic) (gantry_group_stalled_seconds) > 300 unless on (job, group) gantry_group_paused
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "A queue of {{ $labels.topic }} has messages waiting for {{ $labels.group }}, and does not advance. See gantryctl group doctor."
      - alert: GantryMessagesExpiring
        expr: max by (job, group, topic) (gantry_group_expiry_seconds <= gantry_group_lag_seconds / 3)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "Messages of {{ $labels.topic }} will soon expire before {{ $labels.group }} has read them."
      - alert: GantryDeadLettersGrowing
        expr: sum by (job, group) (max by (job, group, broker) (rocketmq_topic_dlq_offset) - max by (job, group, broker) (rocketmq_topic_dlq_offset offset 15m)) > 0
        for: 20m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.group }} keeps giving up on messages. See gantryctl dlq list."
