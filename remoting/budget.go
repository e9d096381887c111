package remoting

import (
	"cmp"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// What a decoded request and its session's bookkeeping hold beyond the frame.
	requestOverhead = 512
	fieldOverhead   = 32
	// workOverhead is a goroutine's stack, with its context and timer.
	workOverhead = 16 << 10
	// overdueAfter is longer than a healthy peer takes over a frame or a batch of replies.
	overdueAfter = 3 * time.Second
	// reclaimFraction of the budget is freed beyond need, so that few charges pay for a search.
	reclaimFraction = 16
	// A reader pauses at most maxPauses times for evicted connections to let go of their memory.
	maxPauses = 50
	pauseTime = 10 * time.Millisecond
)

// use is what memory is held for.
type use int

const (
	forFrames   use = iota // partly read
	forRequests            // unanswered
	forReplies             // unwritten, and the requests that this end makes
	uses
)

// Budget bounds the memory that a set of connections holds in partly read frames,
// unanswered requests and unwritten replies. A few KiB of buffers for each
// connection are outside it, as are 8 MiB that they share and whatever a Session keeps after its connection ends.
//
// Nothing waits for others to make room, since they may never do so. Instead,
// connections are closed. They are chosen within whichever of the three uses holds
// the most: first those that have left a frame unfinished or replies unread for 3 s,
// then those that announced the largest frame, or have held the most for longest.
type Budget struct {
	limit   int64
	created time.Time
	used    atomic.Int64
	evicted atomic.Uint64
	bursts  atomic.Int32
	// leaving is what evicted connections held, until their goroutines have finished.
	leaving atomic.Int64

	mu       sync.Mutex // Guards the fields below. Taken after an outbox's lock and before an account's.
	accounts map[*account]struct{}
	warnings throttle
}

// NewBudget returns a budget of so many bytes. One under MaxFrameSize cannot take the largest frames.
func NewBudget(bytes int) *Budget {
	return &Budget{limit: int64(bytes), created: time.Now(), accounts: map[*account]struct{}{}}
}

// Used returns the bytes held now.
func (b *Budget) Used() int { return int(b.used.Load()) }

// Evicted returns how many connections have been closed to keep within the budget.
func (b *Budget) Evicted() uint64 { return b.evicted.Load() }

// account is one connection's part of a Budget. A nil account allows everything.
type account struct {
	budget  *Budget
	conn    *Conn
	inFrame bool  // Whether a frame is charged. Only the read goroutine uses it.
	leaving int64 // Its part of the budget's, whose lock guards it.

	mu        sync.Mutex // Guards the fields below.
	held      [uses]int
	since     [uses]time.Duration // On the budget's clock.
	announced int
	closed    bool
}

func (b *Budget) open(c *Conn) *account {
	if b == nil {
		return nil
	}
	a := &account{budget: b, conn: c}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.accounts[a] = struct{}{}
	return a
}

// charge reports false if the connection has been evicted, now or earlier.
func (a *account) charge(u use, bytes int) bool {
	if a == nil {
		return true
	}
	a.mu.Lock()
	if a.closed {
		a.mu.Unlock()
		return false
	}
	if a.held[u] == 0 {
		a.since[u] = time.Since(a.budget.created)
	}
	a.held[u] += bytes
	used := a.budget.used.Add(int64(bytes))
	a.mu.Unlock()
	if used <= a.budget.limit {
		return true
	}
	for _, victim := range a.budget.reclaim() {
		victim.conn.cancel(errOverBudget)
		go victim.conn.evict(errOverBudget) // Closing waits for the victim's reader, and a Reply must not.
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	return !a.closed
}

func (a *account) refund(u use, bytes int) {
	if a == nil {
		return
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	bytes = min(bytes, a.held[u]) // Closing has refunded everything.
	a.held[u] -= bytes
	a.budget.used.Add(-int64(bytes))
}

// pace holds a reader back while evicted connections have yet to run. On a busy
// machine, readers could otherwise spend the same budget many times over.
func (a *account) pace() {
	for i := 0; a != nil && i < maxPauses && a.budget.leaving.Load() > a.budget.limit/4; i++ {
		if waitFor(a.conn.ctx.Done(), pauseTime) {
			return
		}
	}
}

func (a *account) growFrame(bytes, announced int) bool {
	if a == nil {
		return true
	}
	a.pace()
	a.inFrame = true
	a.mu.Lock()
	a.announced = announced
	a.mu.Unlock()
	return a.charge(forFrames, bytes)
}

func (a *account) endFrame() {
	if a != nil && a.inFrame {
		a.inFrame = false
		a.refund(forFrames, MaxFrameSize)
	}
}

// restart notes progress, so that a busy connection does not look stuck.
func (a *account) restart(u use) {
	if a == nil {
		return
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.since[u] = time.Since(a.budget.created)
}

// short reports whether connections should be served one request at a time.
func (a *account) short() bool { return a != nil && a.budget.used.Load() > a.budget.limit/8 }

// scarce reports whether memory should no longer be kept merely for reuse.
func (a *account) scarce() bool { return a != nil && a.budget.used.Load() > a.budget.limit/4 }

func (a *account) close() {
	if a == nil {
		return
	}
	a.budget.mu.Lock()
	defer a.budget.mu.Unlock()
	a.budget.closeLocked(a)
	a.budget.leaving.Add(-a.leaving)
}

func (b *Budget) closeLocked(a *account) (freed [uses]int) {
	delete(b.accounts, a)
	a.mu.Lock()
	defer a.mu.Unlock()
	freed, a.held, a.closed = a.held, freed, true
	for _, bytes := range freed {
		b.used.Add(-int64(bytes))
	}
	return freed
}

// holding is an account's rank within one use.
type holding struct {
	account *account
	overdue bool
	weight  int64
	since   time.Duration
}

func (a *account) holdingLocked(u use, now time.Duration) holding {
	age := max(0, now-a.since[u])
	// A request is never overdue: a healthy consumer's pulls are suspended for long.
	h := holding{account: a, since: a.since[u], overdue: u != forRequests && age > overdueAfter}
	if u == forFrames {
		h.weight = int64(a.announced)
	} else {
		// Age spares a large message that is just passing through.
		h.weight = int64(a.held[u]) * (1 + min(age, overdueAfter).Milliseconds())
	}
	return h
}

func worstFirst(a, b holding) int {
	switch {
	case a.overdue == b.overdue:
		return cmp.Or(cmp.Compare(b.weight, a.weight), cmp.Compare(a.since, b.since))
	case a.overdue:
		return -1
	default:
		return 1
	}
}

// reclaim closes accounts until there is room, and returns them for eviction.
func (b *Budget) reclaim() (victims []*account) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.used.Load() <= b.limit {
		return nil
	}
	ranked, totals := b.rankLocked()
	for b.used.Load() > b.limit-b.limit/reclaimFraction {
		u := slices.Index(totals[:], slices.Max(totals[:]))
		if len(ranked[u]) == 0 {
			break // What is left was charged since the ranking, by callers that will come here next.
		}
		victim := ranked[u][0].account
		ranked[u] = ranked[u][1:]
		if _, open := b.accounts[victim]; !open {
			continue
		}
		for u, bytes := range b.closeLocked(victim) {
			totals[u] -= bytes
			victim.leaving += int64(bytes)
		}
		b.leaving.Add(victim.leaving)
		victims = append(victims, victim)
		b.evicted.Add(1)
		if count, due := b.warnings.note(); due {
			victim.conn.options.Logger.Warn("connections hold too much memory, closing the worst",
				"limit", b.limit, "remote", victim.conn.RemoteAddr(), "closed", count)
		}
	}
	return victims
}

func (b *Budget) rankLocked() (ranked [uses][]holding, totals [uses]int) {
	now := time.Since(b.created)
	for a := range b.accounts {
		a.mu.Lock()
		for u, bytes := range a.held {
			if bytes > 0 {
				totals[u] += bytes
				ranked[u] = append(ranked[u], a.holdingLocked(use(u), now))
			}
		}
		a.mu.Unlock()
	}
	for _, holdings := range ranked {
		slices.SortFunc(holdings, worstFirst)
	}
	return ranked, totals
}
