package gcpace

import "testing"

func TestALargerHeapGetsLessRoom(t *testing.T) {
	for mebibytes, want := range map[uint64]int{0: 100, 64: 100, 80: 80, 128: 50, 160: 40, 10_000: 40} {
		if got := percentFor(mebibytes << 20); got != want {
			t.Errorf("%d%% for %d MiB, want %d%%", got, mebibytes, want)
		}
	}
}
