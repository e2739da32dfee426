package gcpace

import "testing"

func TestALargerHeapGetsLessRoom(t *testing.T) {
	for mebibytes, want := range map[uint64]int{0: 100, 64: 100, 80: 80, 128: 50, 10_000: 50} {
		if got := percentFor(mebibytes << 20); got != want {
			t.Errorf("%d%% for %d MiB, want %d%%", got, mebibytes, want)
		}
	}
}
