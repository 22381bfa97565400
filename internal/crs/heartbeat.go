package crs

import (
	"encoding/json"

	"garboard.dev/garboard/api/v1alpha1"
)

// annotationHeartbeats stands in for an AddonSet's status.heartbeats, for which a ClusterResourceSet's status has no room.
const annotationHeartbeats = "garboard.dev/heartbeats"

// Heartbeats is empty if the annotation is missing or damaged.
func (s Set) Heartbeats() (all []v1alpha1.Heartbeat) {
	_ = json.Unmarshal([]byte(s.GetAnnotations()[annotationHeartbeats]), &all)
	return all
}

// SetHeartbeats removes the annotation if there are none.
func (s Set) SetHeartbeats(all []v1alpha1.Heartbeat) {
	annotations := s.GetAnnotations()
	delete(annotations, annotationHeartbeats)
	if len(all) > 0 {
		text, _ := json.Marshal(all) // It is plain data.
		annotations[annotationHeartbeats] = string(text)
	}
	s.SetAnnotations(annotations)
}
