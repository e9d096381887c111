# Three nodes. docs/install.md makes the image, and the Secret named gantry.
apiVersion: v1
kind: Service
metadata:
  name: gantry
spec:
  selector: {app.kubernetes.io/name: gantry}
  clusterIP: None
  # Nodes need each other to become ready, and one without a quorum still serves its clients.
  publishNotReadyAddresses: true
  ports:
    - {name: vip, port: 9874}
    - {name: clients, port: 9876}
    - {name: peers, port: 9877}
    - {name: https, port: 9878}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: gantry
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: gantry}
  maxUnavailable: 1
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: gantry
spec:
  serviceName: gantry
  replicas: 3 # Change the members with gantryctl, not by scaling alone.
  podManagementPolicy: Parallel # No node is ready until all three have started once.
  minReadySeconds: 35 # Clients refresh their routes between the steps of an update.
  selector:
    matchLabels: {app.kubernetes.io/name: gantry}
  template:
    metadata:
      labels: {app.kubernetes.io/name: gantry}
    spec:
      terminationGracePeriodSeconds: 50 # A node serves its relayed clients for 35 s after SIGTERM.
      automountServiceAccountToken: false
      enableServiceLinks: false # They would add GANTRY_ variables.
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels: {app.kubernetes.io/name: gantry}
      containers:
        - name: gantry
          image: gantry:dev
          env:
            - name: GANTRY_ID
              valueFrom:
                fieldRef: {fieldPath: metadata.name}
            - name: NAMESPACE
              valueFrom:
                fieldRef: {fieldPath: metadata.namespace}
            - name: GANTRY_PEERS
              value: gantry-0=gantry-0.gantry:9877,gantry-1=gantry-1.gantry:9877,gantry-2=gantry-2.gantry:9877
            - name: GANTRY_ADVERTISE
              value: $(GANTRY_ID).gantry.$(NAMESPACE).svc:9876
            - name: GANTRY_TLS_CERT
              value: /run/secrets/$(GANTRY_ID).pem
            - name: GANTRY_TLS_KEY
              value: /run/secrets/$(GANTRY_ID)-key.pem
            - name: GANTRY_PEER_CERT
              value: /run/secrets/$(GANTRY_ID)-peer.pem
            - name: GANTRY_PEER_KEY
              value: /run/secrets/$(GANTRY_ID)-peer-key.pem
          ports:
            - {name: vip, containerPort: 9874}
            - {name: clients, containerPort: 9876}
            - {name: peers, containerPort: 9877}
            - {name: https, containerPort: 9878}
          startupProbe: # A node verifies its data before it listens.
            httpGet: {scheme: HTTPS, port: https, path: /healthz}
            periodSeconds: 2
            failureThreshold: 150
          livenessProbe:
            httpGet: {scheme: HTTPS, port: https, path: /healthz}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {scheme: HTTPS, port: https, path: /readyz}
            periodSeconds: 2
            timeoutSeconds: 2
          resources:
            requests: {cpu: 500m, memory: 512Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /var/lib/gantry}
            - {name: secrets, mountPath: /run/secrets, readOnly: true}
      volumes:
        - name: secrets
          secret: {secretName: gantry, defaultMode: 288} # 0440
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 4Gi}
