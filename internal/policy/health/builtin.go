package health

import (
	"cmp"
	"encoding/json"
	"fmt"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/reconciler/reconciler/internal/model/object"
	"github.com/reconciler/reconciler/internal/model/target"
)

// builtin returns the health of the kinds that Argo CD checks in Go, such as Deployment. For any other kind, decided is false.
func builtin(kind schema.GroupKind, live *unstructured.Unstructured) (h target.Health, decided bool) {
	switch kind.String() {
	case "Deployment.apps":
		return checkTyped(live, deployment), true
	case "StatefulSet.apps":
		return checkTyped(live, statefulSet), true
	case "DaemonSet.apps":
		return checkTyped(live, daemonSet), true
	case "ReplicaSet.apps":
		return checkTyped(live, replicaSet), true
	case "Job.batch":
		return checkTyped(live, job), true
	case "Pod":
		return checkTyped(live, pod), true
	case "PersistentVolumeClaim":
		return checkTyped(live, persistentVolumeClaim), true
	case "Service":
		return service(live), true
	case "Ingress.networking.k8s.io", "Ingress.extensions":
		return loadBalancer(live), true
	case "APIService.apiregistration.k8s.io":
		return apiService(live), true
	case "HorizontalPodAutoscaler.autoscaling":
		return autoscaler(live), true
	case "Workflow.argoproj.io":
		return workflow(live), true
	}
	return h, false
}

func checkTyped[T any](live *unstructured.Unstructured, judge func(*T) target.Health) target.Health {
	typed := new(T)
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(live.Object, typed); err != nil {
		return target.Health{Status: target.Unknown, Message: err.Error()}
	}
	return judge(typed)
}

func healthy() target.Health { return target.Health{Status: target.Healthy} }

func progressing(format string, args ...any) target.Health {
	return target.Health{Status: target.Progressing, Message: fmt.Sprintf(format, args...)}
}

func degraded(format string, args ...any) target.Health {
	return target.Health{Status: target.Degraded, Message: fmt.Sprintf(format, args...)}
}

func persistentVolumeClaim(c *corev1.PersistentVolumeClaim) target.Health {
	switch c.Status.Phase {
	case corev1.ClaimBound:
		return healthy()
	case corev1.ClaimLost:
		return degraded("its volume is lost")
	}
	return progressing("it is not bound to a volume yet")
}

func service(live *unstructured.Unstructured) target.Health {
	if stringField(live, "spec", "type") != string(corev1.ServiceTypeLoadBalancer) {
		return healthy()
	}
	return loadBalancer(live)
}

func loadBalancer(live *unstructured.Unstructured) target.Health {
	if addresses, _, _ := unstructured.NestedSlice(live.Object, "status", "loadBalancer", "ingress"); len(addresses) == 0 {
		return progressing("it has no address yet")
	}
	return healthy()
}

// isInstalling reports whether a new CRD is about to be established. Argo CD's script calls that moment Degraded, which would fail a sync.
func isInstalling(live *unstructured.Unstructured) bool {
	return object.KeyOf(live).IsCRD() && conditionsOf(live).find("Established").Reason == "Installing"
}

func apiService(live *unstructured.Unstructured) target.Health {
	available := conditionsOf(live).find("Available")
	if available.Status != "True" {
		return progressing("%s", cmp.Or(available.Message, "it is not available yet"))
	}
	return healthy()
}

// autoscaler assesses a HorizontalPodAutoscaler. As in Argo CD, the first condition that shows success or failure decides.
func autoscaler(live *unstructured.Unstructured) target.Health {
	all := conditionsOf(live)
	if live.GroupVersionKind().Version == "v1" { // autoscaling/v1 keeps conditions in an annotation
		_ = json.Unmarshal([]byte(object.Annotation(live, "autoscaling.alpha.kubernetes.io/conditions")), &all) // absent on a new autoscaler
	}
	for _, c := range all {
		switch c.Reason {
		case "FailedGetScale", "FailedUpdateScale", "FailedGetResourceMetric", "InvalidSelector":
			return degraded("%s", c.Message)
		}
		if c.Status == "True" && (c.Type == string(autoscalingv2.AbleToScale) || c.Type == string(autoscalingv2.ScalingLimited)) {
			return healthy()
		}
	}
	return progressing("it has not started to scale yet")
}

func workflow(live *unstructured.Unstructured) target.Health {
	message := stringField(live, "status", "message")
	switch stringField(live, "status", "phase") {
	case "Succeeded":
		return healthy()
	case "Failed", "Error":
		return degraded("%s", message)
	case "", "Pending", "Running":
		return progressing("%s", message)
	}
	return target.Health{Status: target.Unknown, Message: message}
}
