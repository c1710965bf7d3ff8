# Argo CD takes a kind that it does not know as healthy. Add this check to its settings:
#   kubectl patch configmap argocd-cm --namespace argocd --patch-file deploy/argocd/health.yaml
data:
  resource.customizations.health.ppaflow.dev_PPASubscription: |
    local current = {}
    for _, condition in ipairs(obj.status and obj.status.conditions or {}) do
      if condition.observedGeneration == obj.metadata.generation then
        current[condition.type] = condition
      end
    end
    local ready = current.Ready
    if not ready then
      return {status = "Progressing", message = "The operator has not seen this spec yet."}
    end
    local status = "Degraded"
    if ready.status == "True" then
      status = obj.spec.suspend and "Suspended" or "Healthy"
    elseif current.Reconciling and current.Reconciling.status == "True" then
      status = "Progressing"
    end
    return {status = status, message = ready.message or ""}
