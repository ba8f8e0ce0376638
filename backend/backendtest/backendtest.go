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
// that interrupts a check, the suite logs it and begins the check again, twice at most. A broken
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

type settings struct {
	options        backend.Options
	failureTimeout time.Duration
}

// WithOptions sets keys of the driver's config section. The others keep their defaults.
// The suite writes about 20 MB, so a backend that takes snapshots less often should be told to
// take them sooner.
func WithOptions(values backend.Options) Option {
	return func(s *settings) { maps.Copy(s.options, values) }
}

// WithFailureTimeout sets the failure timeout of the checks that wait for one. The default is 1 s.
// The other checks use a multiple of it.
func WithFailureTimeout(d time.Duration) Option {
	return func(s *settings) { s.failureTimeout = d }
}

// Run checks every mode of d, each in a subtest of its name.
func Run(t *testing.T, d backend.Driver, options ...Option) {
	modes := d.Describe().Modes
	if len(modes) == 0 {
		t.Fatal("the driver describes no mode")
	}
	s := settings{options: backend.Options{}, failureTimeout: time.Second}
	for _, set := range options {
		set(&s)
	}

	for i, mode := range modes {
		t.Run(mode.Name, func(t *testing.T) {
			config := testcluster.Config{Mode: mode.Name, Options: s.options, FailureTimeout: s.failureTimeout}
			runChecksWithoutFaults(t, d, mode, config)
			runChecksWithFaults(t, d, mode, config)
			// The loss of members is the store's affair, so one mode is enough.
			if i == 0 {
				runQuorumChecks(t, d, mode, config)
			}
		})
	}
}

// runChecksWithoutFaults runs the checks that never wait for the failure timeout.
// They get a longer one, which a stall of the machine is less likely to reach.
func runChecksWithoutFaults(t *testing.T, d backend.Driver, mode backend.Mode, config testcluster.Config) {
	if d.Describe().Embedded {
		// An embedded store's first election waits out the timeout, so it must not be too long.
		config.FailureTimeout *= 2
	} else {
		config.FailureTimeout *= 5
	}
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
			check{"StandbyThatWasDownCatchesUp", standbyCatchesUp},
		)
	}
	runChecks(t, d, mode, config, checks...)
}

func runChecksWithFaults(t *testing.T, d backend.Driver, mode backend.Mode, config testcluster.Config) {
	runChecks(t, d, mode, config,
		check{"LiveMemberSurvivesFailoverAndAbsentOneIsDead", membersAcrossFailover},
		check{"CutOffMemberExpiresAndComesBack", cutOffMemberExpires},
		check{"CutOffControllerStepsDownAndCannotCommit", cutOffController},
		check{"CommitDelayedInTheNetworkDoesNotLandAfterAFailover", delayedCommit},
		check{"InterruptedCommitLandsGroupsInOrder", interruptedCommit},
		check{"CommitsAndEpochsSurviveARestartOfEverything", fullRestart},
		check{"AnotherClustersDataIsRefused", foreignDataIsRefused},
	)
}

func runQuorumChecks(t *testing.T, d backend.Driver, mode backend.Mode, config testcluster.Config) {
	config.Quorum = 3
	ofThree := []check{{"QuorumOfThreeSurvivesOneLossAndRefusesAtTwo", loseMembersOneByOne}}
	if d.Describe().NoElection {
		ofThree = append(ofThree, check{"StoreWithoutAnElectionWaitsForItsPrimary", losePrimary})
	}
	runChecks(t, d, mode, config, ofThree...)
	config.Quorum = 5
	runChecks(t, d, mode, config, check{"QuorumOfFiveSurvivesTwoLossesAndRefusesAtThree", loseMembersOneByOne})
}
