// Package backendtest checks that a [backend.Driver] keeps the contract of package backend.
//
//	func TestMain(m *testing.M)        { backendtest.Main(m, mystore.Driver{}) }
//	func TestConformance(t *testing.T) { backendtest.Run(t, mystore.Driver{}) }
//
// The suite starts the driver's store for real and runs every mode. It has no list of checks to
// skip: a check is left out only when the store has nothing for it to act on, such as members to
// kill or connections to cut, and the test then says so.
//
// The contract lets a term or a session end at any time, as one will on a stalled machine. When
// that spoils a check, the suite logs it and begins the check again, twice at most. A broken
// promise, such as a lost commit or a write from a deposed term, always fails at once.
package backendtest

import (
	"maps"
	"testing"
	"time"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/backend/internal/testcluster"
)

// Main runs the tests and exits. Call it from TestMain: if d is a [backend.Server], the suite
// starts the test binary again as each member of the store.
func Main(m *testing.M, d backend.Driver) { testcluster.Main(m, d) }

// An Option changes how [Run] configures the driver.
type Option func(*settings)

type settings struct{ testcluster.Config }

// WithOptions sets keys of the driver's config section. The others keep their defaults.
// The suite writes about 20 MB, so a backend that takes snapshots less often should be told to
// take them sooner.
func WithOptions(values backend.Options) Option {
	return func(c *settings) { maps.Copy(c.Options, values) }
}

// WithFailureTimeout sets the failure timeout of the checks that wait for one. The default is 1 s.
// The other checks use a multiple of it.
func WithFailureTimeout(d time.Duration) Option {
	return func(c *settings) { c.FailureTimeout = d }
}

// Run checks every mode of d, each in a subtest of its name.
func Run(t *testing.T, d backend.Driver, options ...Option) {
	desc := d.Describe()
	if len(desc.Modes) == 0 {
		t.Fatal("the driver describes no mode")
	}
	cfg := settings{testcluster.Config{Options: backend.Options{}, FailureTimeout: time.Second}}
	for _, set := range options {
		set(&cfg)
	}
	for i, mode := range desc.Modes {
		t.Run(mode.Name, func(t *testing.T) {
			// Checks that never wait for the failure timeout get a longer one, which a stall is less likely to reach.
			brisk := cfg.Config
			brisk.Mode = mode.Name
			calm := brisk
			calm.FailureTimeout *= 5
			if desc.Embedded {
				// Its first election waits out the timeout.
				calm.FailureTimeout = 2 * brisk.FailureTimeout
			}
			run := func(cfg testcluster.Config, checks ...check) { runChecks(t, d, mode, cfg, checks) }

			checks := []check{
				{"OneLeaderPerEpochUnderContention", oneLeaderPerEpoch},
				{"EpochsRiseAcrossResignations", epochsRiseAcrossResignations},
				{"ResignedTermCannotCommit", resignedTermCannotCommit},
				{"OverwritesAndDeletesReachTheSuccessor", overwritesAndDeletes},
				{"MembersAreReportedAsTheyJoinAndLeave", membersJoinAndLeave},
				{"SlowReaderLosesNoMemberEvent", slowReaderLosesNoEvent},
				{"CloseEndsTheTermAndSessions", closeEndsTermAndSessions},
				{"CommitLargerThanOneRequestLandsWhole", largeCommit},
			}
			if mode.Pull {
				checks = append(checks,
					check{"StandbysFollowTheLog", standbysFollow},
					check{"StandbyThatWasDownCatchesUp", standbyCatchesUp})
			}
			run(calm, checks...)
			run(brisk,
				check{"LiveMemberSurvivesFailoverAndAbsentOneIsDead", membersAcrossFailover},
				check{"CutOffMemberExpiresAndComesBack", cutOffMemberExpires},
				check{"CutOffControllerStepsDownAndCannotCommit", cutOffController},
				check{"CommitDelayedInTheNetworkDoesNotLandAfterAFailover", delayedCommit},
				check{"InterruptedCommitLandsGroupsInOrder", interruptedCommit},
				check{"CommitsAndEpochsSurviveARestartOfEverything", fullRestart},
				check{"AnotherClustersDataIsRefused", foreignDataIsRefused})
			if i == 0 {
				brisk.Quorum = 3
				run(brisk, check{"QuorumOfThreeSurvivesOneLossAndRefusesAtTwo", quorum})
				brisk.Quorum = 5
				run(brisk, check{"QuorumOfFiveSurvivesTwoLossesAndRefusesAtThree", quorum})
			}
		})
	}
}
