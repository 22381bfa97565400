package lint

import (
	"cmp"
	"slices"
	"strings"

	"garboard.dev/garboard/internal/object"
	"garboard.dev/garboard/internal/plan"
)

// controllerAccounts are made in kube-system by Kubernetes' controller
// managers, each when its controller first starts.
const controllerAccounts = `attachdetach-controller bootstrap-signer certificate-controller cloud-node-controller
	cloud-node-lifecycle-controller cloud-provider clusterrole-aggregation-controller cronjob-controller daemon-set-controller
	deployment-controller device-taint-eviction-controller disruption-controller endpoint-controller endpointslice-controller
	endpointslicemirroring-controller ephemeral-volume-controller expand-controller generic-garbage-collector
	horizontal-pod-autoscaler job-controller kube-controller-manager kube-scheduler legacy-service-account-token-cleaner
	namespace-controller node-controller persistent-volume-binder pod-garbage-collector pv-protection-controller
	pvc-protection-controller pvl-controller replicaset-controller replication-controller resource-claim-controller
	resourcequota-controller root-ca-cert-publisher route-controller selinux-warning-controller service-account-controller
	service-cidrs-controller service-controller shared-informers statefulset-controller token-cleaner
	ttl-after-finished-controller ttl-controller validatingadmissionpolicy-status-controller
	volumeattributesclass-protection-controller`

// serviceAccounts only warns, because an operator may create the account later.
func (l *linter) serviceAccounts(s *plan.Step) {
	if !s.ID.Is(object.RoleBinding) && !s.ID.Is(object.ClusterRoleBinding) {
		return
	}
	for i, subject := range object.Maps(s.Content(), "subjects") {
		id := object.ServiceAccount.ID(cmp.Or(object.String(subject, "namespace"), s.ID.Namespace), object.String(subject, "name"))
		if object.String(subject, "kind") != id.Kind || id.Namespace == "" || id.Name == "" {
			continue
		}
		if _, judged := l.missing[id]; !judged {
			l.missing[id] = l.isMissing(id)
		}
		if l.missing[id] {
			l.report(RuleServiceAccount, Warning, s, item(nil, "subjects", i), "binds "+id.String()+", which nothing creates", l.accountHint(id))
		}
	}
}

func (l *linter) isMissing(id object.ID) bool {
	isHook := slices.ContainsFunc(l.plan.Hooks, func(s *plan.Step) bool { return s.ID == id })
	if l.plan.Find(id) != nil || isHook || id.Name == "default" ||
		(id.Namespace == "kube-system" && slices.Contains(strings.Fields(controllerAccounts), id.Name)) {
		return false
	}
	if l.cluster.Exists != nil {
		if exists, known := l.cluster.Exists(id); known {
			return !exists
		}
	}
	// A plan may label a system namespace, but does not create it.
	return !object.IsSystemNamespace(id.Namespace) && l.plan.Find(object.Namespace.ID("", id.Namespace)) != nil
}

func (l *linter) accountHint(id object.ID) string {
	for _, s := range l.steps {
		if s.ID.Name == id.Name && s.ID.Is(object.ServiceAccount) {
			return "There is " + s.ID.String() + "; correct the subject's namespace if that is meant."
		}
	}
	return "Add the ServiceAccount, or correct or remove the subject."
}
