package bench

import (
	"bytes"
	"flag"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/go-git/go-git/v5/plumbing"

	"github.com/reconciler/reconciler/internal/source"
)

var (
	fileCount   = flag.Int("files", 200_000, "how many files the large repository has")
	commitCount = flag.Int("commits", 100_000, "how many commits the large repository has")
)

// BenchmarkRepository starts with an empty cache on a repository with many files and a long history.
func BenchmarkRepository(b *testing.B) {
	const applications, rounds = 100, 3
	s := newSession(b, applications)
	var stream importStream
	stream.commit()
	for i := range *fileCount {
		stream.file(otherFile(i, 0))
	}
	for i := range *commitCount - 2 {
		const stride = 7919 // a prime, to spread the changes over the folders
		stream.commit()
		stream.file(otherFile(i*stride%*fileCount, i+1))
	}
	s.fastImport(&stream)
	s.repo.Git("--git-dir", s.repo.Bare, "repack", "-adfq") // as a forge would

	clone := func(flags ...string) time.Duration {
		return median(rounds, func(int) time.Duration {
			args := append([]string{"git", "clone", "--quiet", "--depth", "1", s.url, s.TempDir()}, flags...)
			return timed(func() { s.run(0, nil, args...) })
		})
	}
	render := func(args ...string) time.Duration {
		return median(rounds, func(int) time.Duration {
			args := append([]string{s.program, "render", "--cache-dir", s.TempDir()}, args...)
			return timed(func() { s.run(0, nil, args...) })
		})
	}
	cold, rendering := render(s.url, "--path", "apps"), render("apps")

	t := newTable(fmt.Sprintf("%d files, %d commits", *fileCount, *commitCount))
	defer t.print()
	t.ratio("Cold start, less rendering", cold-rendering, "git clone --depth 1", clone(), 2)
	t.note("Cold start", "%.2f s", cold.Seconds())
	t.note("Rendering from a folder", "%.2f s", rendering.Seconds())
	t.note("git clone --depth 1 --bare", "%.2f s", clone("--bare").Seconds())
}

// otherFile returns a manifest that no application reads. No folder above it has more than 100 entries.
func otherFile(i, revision int) (name, content string) {
	name = fmt.Sprintf("teams/%02d/%02d/%02d.yaml", i/10_000, i/100%100, i%100)
	return name, fill(fmt.Sprintf(deployment, revision), appName(i), "{app: "+appName(i)+"}")
}

// BenchmarkFetch times a commit to one file, from the webhook until that file has been read, as the folders grow.
func BenchmarkFetch(b *testing.B) {
	for _, n := range []int{1000, 10_000, 50_000} {
		b.Run(fmt.Sprint(n), func(b *testing.B) { measureFetch(b, n) })
	}
}

func measureFetch(b *testing.B, n int) {
	s := newSession(b, 1)
	files := s.format.files(n, s.url)
	s.replaceFiles(files)

	before := liveHeap()
	repos, err := source.Open(b.Context(), source.Options{Location: s.url, CacheDir: s.TempDir(), Poll: time.Hour})
	s.check(err)
	s.read(repos, nil)
	reading := timed(func() { s.read(repos, files) })
	heap := liveHeap() - before

	latency := median(25, func(round int) time.Duration { return s.commitAndRead(repos, round) })

	t := newTable(fmt.Sprint(n, " applications"))
	defer t.print()
	t.note("Commit to one file", "%.0f ms", latency.Seconds()*1000)
	t.note(fmt.Sprintf("Read all %d files", len(files)), "%.2f s", reading.Seconds())
	t.note("Heap after that", "%.1f MiB", float64(heap)/(1<<20))
}

// replaceFiles commits files to the server alone. fast-import would take quadratic time over a large folder, so it gets only the blobs.
func (s *session) replaceFiles(files map[string]string) {
	var blobs importStream
	var index bytes.Buffer
	for _, name := range slices.Sorted(maps.Keys(files)) {
		fmt.Fprintf(&blobs, "blob\ndata %d\n%s\n", len(files[name]), files[name])
		fmt.Fprintf(&index, "100644 %s\t%s\n", plumbing.ComputeHash(plumbing.BlobObject, []byte(files[name])), name)
	}
	s.fastImport(&blobs)
	s.run(0, index.Bytes(), "git", "--git-dir", s.repo.Bare, "update-index", "--index-info")
	git := func(args ...string) string { return s.repo.Git(append([]string{"--git-dir", s.repo.Bare}, args...)...) }
	git("update-ref", "refs/heads/main", git("commit-tree", "-m", "The fleet", git("write-tree")))
	git("repack", "-adq")
}

func (s *session) commitAndRead(repos *source.RepoCache, round int) time.Duration {
	var stream importStream
	stream.commit()
	changed := s.format.overlay(appName(round), round)
	for name, content := range changed {
		stream.file(name, content)
	}
	s.fastImport(&stream)
	return timed(func() {
		repos.Refresh(s.url)
		<-repos.Changes()
		s.read(repos, changed)
	})
}

// read checks that the root's repository has some files.
func (s *session) read(repos *source.RepoCache, files map[string]string) {
	current := repos.Begin()
	defer current.End()
	root, err := current.Root(s.Context())
	s.check(err)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		content, err := root.View().ReadFile(name)
		s.check(err)
		if string(content) != files[name] {
			s.Fatalf("%s is out of date", name)
		}
	}
}

func liveHeap() int64 {
	runtime.GC()
	runtime.GC() // the first only marks pooled buffers as unused
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

// importStream is the input of git fast-import, for commits on top of main.
type importStream struct {
	bytes.Buffer
	commits int64
}

func (w *importStream) commit() {
	fmt.Fprintf(w, "commit refs/heads/main\ncommitter bench <bench@example.com> %d +0000\ndata 7\nChange\n", time.Now().Unix()+w.commits)
	if w.commits == 0 {
		w.WriteString("from refs/heads/main^0\n")
	}
	w.commits++
}

func (w *importStream) file(name, content string) {
	fmt.Fprintf(w, "M 644 inline %s\ndata %d\n%s\n", name, len(content), content)
}

func (s *session) fastImport(stream *importStream) {
	s.run(0, stream.Bytes(), "git", "--git-dir", s.repo.Bare, "fast-import", "--quiet")
}
