package lease

import (
	"strings"
	"testing"
	"time"

	"github.com/causeway-cni/causeway/internal/cni/cnierr"
)

func TestHeldLockGivesAClearErrorInBoundedTime(t *testing.T) {
	defer func(wait time.Duration) { lockWait = wait }(lockWait)
	lockWait = 20 * time.Millisecond
	loc := Location{t.TempDir(), "net"}
	holder, err := Open(loc)
	if err != nil {
		t.Fatal(err)
	}
	_, openErr := Open(loc)
	_, readErr := Read(loc)
	for _, err := range []error{openErr, readErr} {
		if err == nil || cnierr.Code(err) != 11 || !strings.Contains(err.Error(), loc.Dir()) {
			t.Errorf("got %v, want code 11 and the lock's name", err)
		}
	}
	holder.Close()
	lockWait = time.Minute
	next, err := Open(loc)
	if err != nil {
		t.Fatalf("after the holder let go: %v", err)
	}
	next.Close()
}
