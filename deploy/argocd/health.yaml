# Argo CD takes a kind that it does not know as healthy. Add this check to its settings:
#   kubectl patch configmap argocd-cm --namespace argocd --patch-file deploy/argocd/health.yaml
data:
  resource.customizations.health.ppaflow.dev_PPASubscription: |
    for _, condition in ipairs(obj.status and obj.status.conditions or {}) do
      if condition.type == "Ready" and condition.observedGeneration == obj.metadata.generation then
        if condition.status == "True" and obj.spec.suspend then
          return {status = "Suspended", message = "Deliveries are stored, and no stage starts."}
        end
        local statuses = {True = "Healthy", False = "Degraded", Unknown = "Progressing"}
        return {status = statuses[condition.status], message = condition.message or ""}
      end
    end
    return {status = "Progressing", message = "The operator has not seen this spec yet."}
