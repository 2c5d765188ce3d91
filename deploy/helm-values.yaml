# Values for Dagster's Helm chart, where each run is a Kubernetes job. See docs/cluster.md.
dagster-user-deployments:
  enabled: true
  deployments:
    - name: proofloom
      image:
        # The repository of the image that you built from the Dockerfile.
        repository: proofloom
        tag: latest
        pullPolicy: IfNotPresent
      dagsterApiGrpcArgs: [--module-name, proofloom.definitions]
      port: 3030
      # PROOFLOOM_STORAGE, PROOFLOOM_S3__*, any other settings, and LLM API keys.
      envSecrets: &settings
        - name: proofloom
      # Runs would otherwise inherit this server's small memory request.
      includeConfigInLaunchedRuns:
        enabled: false
      securityContext: &unprivileged
        runAsNonRoot: true
        allowPrivilegeEscalation: false
        capabilities:
          drop: [ALL]
      resources:
        requests: {cpu: 250m, memory: 1Gi}

runLauncher:
  type: K8sRunLauncher
  config:
    k8sRunLauncher:
      envSecrets: *settings
      securityContext: *unprivileged
      resources:
        requests: {cpu: "4", memory: 16Gi}
        limits: {memory: 16Gi}
      # A run would otherwise start a process for each core of the node.
      envVars:
        - PROOFLOOM_LEAN__WORKERS=4
        - PROOFLOOM_PAPERS__WORKERS=4
      runK8sConfig:
        jobSpecConfig:
          ttlSecondsAfterFinished: 3600

concurrency:
  enabled: true
  runs:
    maxConcurrentRuns: 8
  pools:
    granularity: run
    # The maximum number of concurrent runs that train or evaluate.
    defaultLimit: 1

dagsterDaemon:
  runMonitoring:
    enabled: true
    pollIntervalSeconds: 30
    # A pod may wait for a node, and then for an image that contains Lean and torch.
    startTimeoutSeconds: 3600
    maxResumeRunAttempts: 0
  runRetries:
    enabled: true
    maxRetries: 3
    retryOnAssetOrOpFailure: false

postgresql:
  postgresqlScheme: postgresql+psycopg2

retention:
  enabled: true
  sensor:
    purgeAfterDays: {skipped: 2, success: -1, failure: -1, started: -1}

telemetry:
  enabled: false

additionalInstanceConfig:
  nux:
    enabled: false
