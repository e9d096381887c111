# A test without exp_alerts expects none.
rule_files: [../../deploy/alerts.yml]
evaluation_interval: 1m

tests:
  - name: a dead node alerts once, and a restart does not
    interval: 1m
    input_series:
      - {series: 'up{job="gantry", instance="n3"}', values: 1 0 1 0x9}
      - {series: 'up{job="other", instance="n1"}', values: 0x12}
      - {series: 'gantry_raft_peer_up{job="gantry", instance="n1", peer="n3"}', values: 1 0 1 0x9}
      - {series: 'gantry_raft_peer_up{job="gantry", instance="n2", peer="n3"}', values: 1 0 1 0x9}
    alert_rule_test:
      - {alertname: GantryNodeDown, eval_time: 2m}
      - {alertname: GantryPeerUnreachable, eval_time: 2m}
      - alertname: GantryNodeDown
        eval_time: 6m
        exp_alerts:
          - exp_labels: {job: gantry, instance: n3, severity: warning}
            exp_annotations: {summary: "n3 cannot be scraped. See gantryctl cluster status."}
      - alertname: GantryPeerUnreachable
        eval_time: 6m
        exp_alerts:
          - exp_labels: {job: gantry, peer: n3, severity: warning}
            exp_annotations: {summary: "n3 does not answer another node. See gantryctl cluster status."}

  - name: one cut-off node is not a lost quorum
    interval: 1m
    input_series:
      - {series: 'gantry_raft_has_leader{job="gantry", instance="n1"}', values: 0x20}
      - {series: 'gantry_raft_has_leader{job="gantry", instance="n2"}', values: 1x9 0x10}
      - {series: 'gantry_reporting{job="gantry", instance="n1"}', values: 0x20}
      - {series: 'gantry_reporting{job="gantry", instance="n2"}', values: 1 0x19}
    alert_rule_test:
      - {alertname: GantryNoLeader, eval_time: 9m}
      - alertname: GantryLeaderNotScraped
        eval_time: 9m
        exp_alerts:
          - exp_labels: {job: gantry, severity: warning}
            exp_annotations: {summary: "No scraped node reports brokers and lag, so their alerts cannot fire. Scrape every node."}
      - alertname: GantryNoLeader
        eval_time: 12m
        exp_alerts:
          - exp_labels: {job: gantry, severity: critical}
            exp_annotations: {summary: "There is no leader, so writes fail. A majority of the nodes must be running and connected."}
      - {alertname: GantryLeaderNotScraped, eval_time: 18m}

  - name: a rolling restart is not flapping
    interval: 1m
    input_series:
      - {series: 'gantry_raft_leader_changes_total{job="gantry", instance="n1"}', values: 1 2 3 4x20 5+1x10}
    alert_rule_test:
      - {alertname: GantryLeaderFlapping, eval_time: 15m}
      - alertname: GantryLeaderFlapping
        eval_time: 33m
        exp_alerts:
          - exp_labels: {job: gantry, severity: warning}
            exp_annotations: {summary: "The leader keeps changing. Check the disks and the network, or raise --election-timeout."}

  - name: a replica is behind only when it is so for minutes
    interval: 1m
    input_series:
      - {series: 'gantry_raft_applied_index{job="gantry", instance="n2"}', values: 90000+60000x20}
      - {series: 'gantry_raft_applied_index{job="gantry", instance="n1"}', values: 60000+60000x9 600000x10}
    alert_rule_test:
      - {alertname: GantryReplicaBehind, eval_time: 9m}
      - alertname: GantryReplicaBehind
        eval_time: 16m
        exp_alerts:
          - exp_labels: {job: gantry, instance: n1, severity: warning}
            exp_annotations: {summary: "n1 lacks entries that were applied elsewhere two minutes ago."}

  - name: failing snapshots
    interval: 1m
    input_series:
      - {series: 'gantry_raft_snapshots_total{job="gantry", instance="n1", result="ok"}', values: 0+1x20}
      - {series: 'gantry_raft_snapshots_total{job="gantry", instance="n1", result="failed"}', values: 0x10 12+12x9}
    alert_rule_test:
      - {alertname: GantrySnapshotsFailing, eval_time: 10m}
      - alertname: GantrySnapshotsFailing
        eval_time: 12m
        exp_alerts:
          - exp_labels: {result: failed, job: gantry, instance: n1, severity: warning}
            exp_annotations: {summary: "n1 cannot take snapshots, so its log keeps growing. Check its disk."}

  - name: an empty pull is no failure
    interval: 1m
    input_series:
      - {series: 'gantry_requests_total{job="gantry", instance="n1", code="11", reply="19"}', values: 0+600x40}
      - {series: 'gantry_requests_total{job="gantry", instance="n1", code="15", reply="2"}', values: 0x19 0+60x20}
    alert_rule_test:
      - {alertname: GantryRequestsFailing, eval_time: 19m}
      - alertname: GantryRequestsFailing
        eval_time: 39m
        exp_alerts:
          - exp_labels: {job: gantry, instance: n1, severity: warning}
            exp_annotations: {summary: "Over 5% of the requests to n1 fail."}

  - name: a held pull is not slow
    interval: 1m
    input_series:
      - {series: 'gantry_request_duration_seconds_bucket{job="gantry", instance="n1", code="11", le="0.5"}', values: 0x40}
      - {series: 'gantry_request_duration_seconds_bucket{job="gantry", instance="n1", code="11", le="30"}', values: 0+600x40}
      - {series: 'gantry_request_duration_seconds_bucket{job="gantry", instance="n1", code="11", le="+Inf"}', values: 0+600x40}
      - {series: 'gantry_request_duration_seconds_bucket{job="gantry", instance="n1", code="15", le="0.5"}', values: 0+60x19 1140x20}
      - {series: 'gantry_request_duration_seconds_bucket{job="gantry", instance="n1", code="15", le="30"}', values: 0+60x40}
      - {series: 'gantry_request_duration_seconds_bucket{job="gantry", instance="n1", code="15", le="+Inf"}', values: 0+60x40}
    alert_rule_test:
      - {alertname: GantryCommitsSlow, eval_time: 19m}
      - alertname: GantryCommitsSlow
        eval_time: 39m
        exp_alerts:
          - exp_labels: {job: gantry, instance: n1, severity: warning}
            exp_annotations: {summary: "Over 1% of the commits to n1 take more than 0.5 s. Check the disks."}

  - name: a mistyped password passes, and a locked-out client does not
    interval: 1m
    input_series:
      - {series: 'gantry_denied_requests_total{job="gantry", instance="n1", surface="remoting", reason="signature"}', values: 0 3x18 3+60x20}
    alert_rule_test:
      - {alertname: GantryRequestsDenied, eval_time: 15m}
      - alertname: GantryRequestsDenied
        eval_time: 39m
        exp_alerts:
          - exp_labels: {surface: remoting, reason: signature, job: gantry, severity: warning}
            exp_annotations: {summary: "remoting requests keep being refused (signature). The logs say whose."}

  - name: a broken ACL file alerts until it is mended
    interval: 1m
    input_series:
      - {series: 'gantry_acl_last_reload_successful{job="gantry", instance="n1"}', values: 0x7 1x3}
    alert_rule_test:
      - alertname: GantryACLFileBroken
        eval_time: 6m
        exp_alerts:
          - exp_labels: {job: gantry, instance: n1, severity: warning}
            exp_annotations: {summary: "n1 cannot load its ACL file and keeps the old accounts. Its log says why."}
      - {alertname: GantryACLFileBroken, eval_time: 9m}

  - name: a certificate warns at 30 days, is critical from 7, and is quiet once renewed
    interval: 1m
    input_series:
      # The clock starts at 0. These end 5 min after 30 days, 5 min after 7 days, and after 1 min.
      - {series: 'gantry_certificate_expiry_timestamp_seconds{job="gantry", instance="n1", flag="peer-ca", subject="CN=ca"}', values: 2592300x7 99999999x3}
      - {series: 'gantry_certificate_expiry_timestamp_seconds{job="gantry", instance="n1", flag="tls-cert", subject="CN=n1"}', values: 605100x7 99999999x3}
      - {series: 'gantry_certificate_expiry_timestamp_seconds{job="gantry", instance="n2", flag="broker-cert", subject="CN=n2"}', values: _x6 60x1 99999999x3}
    alert_rule_test:
      - alertname: GantryCertificateExpiring
        eval_time: 4m
        exp_alerts:
          - exp_labels: {job: gantry, instance: n1, flag: tls-cert, subject: CN=n1, severity: warning}
            exp_annotations: {summary: "CN=n1 in --tls-cert of n1 expires within 30 days. Renew it."}
      - {alertname: GantryCertificateAboutToExpire, eval_time: 4m}
      - alertname: GantryCertificateExpiring
        eval_time: 6m
        exp_alerts:
          - exp_labels: {job: gantry, instance: n1, flag: peer-ca, subject: CN=ca, severity: warning}
            exp_annotations: {summary: "CN=ca in --peer-ca of n1 expires within 30 days. Renew it."}
      - alertname: GantryCertificateAboutToExpire
        eval_time: 6m
        exp_alerts:
          - exp_labels: {job: gantry, instance: n1, flag: tls-cert, subject: CN=n1, severity: critical}
            exp_annotations: {summary: "CN=n1 in --tls-cert of n1 expires within 7 days, or has expired. Renew it."}
          - exp_labels: {job: gantry, instance: n2, flag: broker-cert, subject: CN=n2, severity: critical}
            exp_annotations: {summary: "CN=n2 in --broker-cert of n2 expires within 7 days, or has expired. Renew it."}
      - {alertname: GantryCertificateExpiring, eval_time: 9m}
      - {alertname: GantryCertificateAboutToExpire, eval_time: 9m}

  - name: a broker alert outlasts a change of leader
    interval: 1m
    input_series:
      - {series: 'gantry_broker_up{job="gantry", instance="n1", broker="a"}', values: 1 0 0 stale}
      - {series: 'gantry_broker_up{job="gantry", instance="n2", broker="a"}', values: _ _ 0x5}
      - {series: 'gantry_broker_up{job="gantry", instance="n2", broker="b"}', values: 1x7}
      - {series: 'gantry_name_servers_up{job="gantry", instance="n1"}', values: 1 0x6}
    alert_rule_test:
      - {alertname: GantryBrokerUnreachable, eval_time: 2m}
      - {alertname: GantryNameServersDown, eval_time: 2m}
      - alertname: GantryBrokerUnreachable
        eval_time: 3m
        exp_alerts:
          - exp_labels: {job: gantry, broker: a, severity: critical}
            exp_annotations: {summary: "a cannot be read, so lag on its topics is unknown. See gantryctl broker list."}
      - alertname: GantryNameServersDown
        eval_time: 3m
        exp_alerts:
          - exp_labels: {job: gantry, severity: warning}
            exp_annotations: {summary: "No real name server answers, so a broker's failover would go unnoticed."}

  - name: drift that Gantry does not settle by itself
    interval: 1m
    input_series:
      - {series: 'gantry_broker_losses{job="gantry", instance="n1", broker="a"}', values: 0 8 0 8x20}
      - {series: 'gantry_broker_held{job="gantry", instance="n1", broker="a"}', values: 0 0 0 1x20}
      - {series: 'gantry_broker_pending_changes{job="gantry", instance="n1", broker="a"}', values: 0 1 0 1x20}
      - {series: 'gantry_broker_unconfirmed_changes{job="gantry", instance="n1", broker="a"}', values: 0 0 0 1x20}
    alert_rule_test:
      - {alertname: GantryBrokerLostData, eval_time: 2m}
      - {alertname: GantryBrokerHeld, eval_time: 2m}
      - {alertname: GantryChangesPending, eval_time: 2m}
      - {alertname: GantryChangesUnconfirmed, eval_time: 2m}
      - alertname: GantryBrokerLostData
        eval_time: 20m
        exp_alerts:
          - exp_labels: {job: gantry, broker: a, severity: critical}
            exp_annotations: {summary: "a has lost offsets, topics or groups. See gantryctl drift."}
      - alertname: GantryBrokerHeld
        eval_time: 20m
        exp_alerts:
          - exp_labels: {job: gantry, broker: a, severity: warning}
            exp_annotations: {summary: "a is on hold until gantryctl drift repair or drift accept."}
      - alertname: GantryChangesPending
        eval_time: 20m
        exp_alerts:
          - exp_labels: {job: gantry, broker: a, severity: warning}
            exp_annotations: {summary: "Changes have yet to reach a. See gantryctl broker list."}
      - alertname: GantryChangesUnconfirmed
        eval_time: 20m
        exp_alerts:
          - exp_labels: {job: gantry, broker: a, severity: warning}
            exp_annotations: {summary: "A change may not have reached a. See gantryctl broker list."}

  - name: lag outlasts one broker, and each of a group's troubles has its alert
    interval: 1m
    input_series:
      - {series: 'gantry_group_lag_messages{job="gantry", instance="n1", group="offline", topic="t", broker="a"}', values: 20000x40}
      - {series: 'gantry_group_lag_messages{job="gantry", instance="n1", group="offline", topic="t", broker="b"}', values: 500x5 stale}
      - {series: 'gantry_group_lag_seconds{job="gantry", instance="n1", group="offline", topic="t", broker="a"}', values: 200000+60x40}
      - {series: 'gantry_group_expiry_seconds{job="gantry", instance="n1", group="offline", topic="t", broker="a"}', values: 59200-60x40}
      - {series: 'gantry_group_members{job="gantry", instance="n1", group="offline"}', values: 0x40}
      - {series: 'gantry_group_lag_messages{job="gantry", instance="n1", group="stuck", topic="t", broker="a"}', values: 50x40}
      - {series: 'gantry_group_lag_seconds{job="gantry", instance="n1", group="stuck", topic="t", broker="a"}', values: 0+60x40}
      - {series: 'gantry_group_expiry_seconds{job="gantry", instance="n1", group="stuck", topic="t", broker="a"}', values: 259200-60x40}
      - {series: 'gantry_group_stalled_seconds{job="gantry", instance="n1", group="stuck", topic="t", broker="a"}', values: 0+60x40}
      - {series: 'gantry_group_members{job="gantry", instance="n1", group="stuck"}', values: 1x40}
      - {series: 'rocketmq_topic_dlq_offset{job="gantry", instance="n1", group="stuck", broker="a"}', values: 0x16 1x24}
      - {series: 'gantry_group_paused{job="gantry", instance="n1", group="paused"}', values: 1x40}
      - {series: 'gantry_group_members{job="gantry", instance="n1", group="paused"}', values: 1x40}
      - {series: 'gantry_group_lag_seconds{job="gantry", instance="n1", group="paused", topic="t", broker="a"}', values: 0+60x40}
      - {series: 'gantry_group_stalled_seconds{job="gantry", instance="n1", group="paused", topic="t", broker="a"}', values: 0+60x40}
      - {series: 'gantry_group_stalled_seconds{job="gantry", instance="n1", group="busy", topic="t", broker="a"}', values: 4x40}
      - {series: 'rocketmq_topic_dlq_offset{job="gantry", instance="n1", group="busy", broker="a"}', values: 0+3x40}
    alert_rule_test:
      - {alertname: GantryGroupLagging, eval_time: 14m}
      - {alertname: GantryGroupStalled, eval_time: 5m}
      - alertname: GantryGroupLagging
        eval_time: 20m
        exp_alerts:
          - exp_labels: {job: gantry, group: offline, topic: t, severity: warning}
            exp_annotations: {summary: "offline is over 10,000 messages behind on t."}
      - alertname: GantryGroupStalled
        eval_time: 8m
        exp_alerts:
          - exp_labels: {job: gantry, group: stuck, topic: t, severity: warning}
            exp_annotations: {summary: "A queue of t has messages waiting for stuck, and does not advance. See gantryctl group doctor."}
      - alertname: GantryGroupBehind
        eval_time: 25m
        exp_alerts:
          - exp_labels: {job: gantry, group: stuck, topic: t, severity: warning}
            exp_annotations: {summary: "stuck is over 15 minutes behind on t. See gantryctl group describe."}
      - alertname: GantryMessagesExpiring
        eval_time: 25m
        exp_alerts:
          - exp_labels: {job: gantry, group: offline, topic: t, severity: critical}
            exp_annotations: {summary: "Messages of t will soon expire before offline has read them."}
      - alertname: GantryDeadLettersGrowing
        eval_time: 40m
        exp_alerts:
          - exp_labels: {job: gantry, group: busy, severity: warning}
            exp_annotations: {summary: "busy keeps giving up on messages. See gantryctl dlq list."}
