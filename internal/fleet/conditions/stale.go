package conditions

import (
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"garboard.dev/garboard/api/v1alpha1"
	"garboard.dev/garboard/internal/member"
)

const (
	// BeatInterval is how often a shard renews its heartbeat on each set, and BeatLifetime how long one counts.
	BeatInterval, BeatLifetime = 15 * time.Second, 45 * time.Second

	// NoController is the message about a set whose status no one keeps, and StartController the next step.
	NoController    = "no controller serves this set, so what follows is only its last report"
	StartController = "Check the controller with `garboard status garboard`, and that it runs this release and serves this namespace."
	// StartShard is the next step for a cluster that is not served.
	StartShard = "Start the missing shard: every --shard below --shards must run."
)

// Pulse is the heartbeats of a set that count.
type Pulse []v1alpha1.Heartbeat

// PulseOf leaves out those that have run out.
func PulseOf(all []v1alpha1.Heartbeat, now time.Time) Pulse {
	return slices.DeleteFunc(slices.Clone(all), func(b v1alpha1.Heartbeat) bool { return b.Shards < 1 || now.Sub(b.Time.Time) >= BeatLifetime })
}

// Led reports whether the shard runs that keeps the set's own status.
func (p Pulse) Led() bool {
	return slices.ContainsFunc(p, func(b v1alpha1.Heartbeat) bool { return b.Shard == 0 })
}

// Serves reports whether the shard of a cluster runs.
func (p Pulse) Serves(namespace, cluster string) bool {
	key := types.NamespacedName{Namespace: namespace, Name: cluster}
	return slices.ContainsFunc(p, func(b v1alpha1.Heartbeat) bool { return member.ShardOf(key, int(b.Shards)) == int(b.Shard) })
}

// Beat renews one shard's heartbeat. It returns nil while the last is fresh, and then how long that stays so.
func Beat(all []v1alpha1.Heartbeat, shard, shards int, now time.Time) (renewed []v1alpha1.Heartbeat, wait time.Duration) {
	own := v1alpha1.Heartbeat{Shard: int32(shard), Shards: int32(shards), Time: metav1.NewTime(now)}
	for _, b := range all {
		if age := now.Sub(b.Time.Time); b.Shard == own.Shard && b.Shards == own.Shards && age >= 0 && age < BeatInterval {
			return nil, BeatInterval - age
		}
	}
	// Controllers with another number of shards must have been stopped.
	others := slices.DeleteFunc(PulseOf(all, now), func(b v1alpha1.Heartbeat) bool { return b.Shard == own.Shard || b.Shards != own.Shards })
	return append(others, own), BeatInterval
}
