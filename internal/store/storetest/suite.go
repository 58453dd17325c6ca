// Package storetest is the conformance suite that every engine must pass, on a real server.
// It drives the engine through a store, and its own SQL is the same in every dialect.
package storetest

import "testing"

// Run runs each test in parallel, on a fixture of its own.
func Run(t *testing.T, newFixture func(*testing.T) Fixture) {
	for name, test := range map[string]func(*testing.T, Fixture){
		"EachOrderGetsItsVerdict":                             testEachOrderGetsItsVerdict,
		"GraceAndDueBy":                                       testGraceAndDueBy,
		"ABareOrStaysInsideTheBatch":                          testABareOrStaysInsideTheBatch,
		"AStuckCounterHoldsUpOnlyItsOwnOrders":                testAStuckCounterHoldsUpOnlyItsOwnOrders,
		"RacingStoresGiveBackExactlyOnce":                     testRacingStoresGiveBackExactlyOnce,
		"PauseStopsCancelling":                                testPauseStopsCancelling,
		"OneBadOrderFailsAlone":                               testOneBadOrderFailsAlone,
		"APaymentInAnotherTableIsSeen":                        testAPaymentInAnotherTableIsSeen,
		"AnOutcomeKeepsItsIDAndAReopenedOrderGetsANewOne":     testAnOutcomeKeepsItsIDAndAReopenedOrderGetsANewOne,
		"ARelayLeavesWhatItDoesNotSendToOthers":               testARelayLeavesWhatItDoesNotSendToOthers,
		"PositionedOutcomesAreReadWhileARelayHasThem":         testPositionedOutcomesAreReadWhileARelayHasThem,
		"AnOrdersHistoryIsFoundInBatchesOfEverySize":          testAnOrdersHistoryIsFoundInBatchesOfEverySize,
		"LateMoneyIsFoundInALargeBatch":                       testLateMoneyIsFoundInALargeBatch,
		"LateMoneyIsAnnouncedOnceAndNotForAReopenedOrder":     testLateMoneyIsAnnouncedOnceAndNotForAReopenedOrder,
		"PruneKeepsWhatIsRecentUnsentOrStillFailing":          testPruneKeepsWhatIsRecentUnsentOrStillFailing,
		"WorkersThatReportOneLossDoNotReachEverFurtherBack":   testWorkersThatReportOneLossDoNotReachEverFurtherBack,
		"ACursorPagesThroughAllOutcomes":                      testACursorPagesThroughAllOutcomes,
		"SinceIsADayBeforeTheFirstStartAndStaysSo":            testSinceIsADayBeforeTheFirstStartAndStaysSo,
		"DistantOrdersStillCountAsOpenAndAreSeenToBeReopened": testDistantOrdersStillCountAsOpenAndAreSeenToBeReopened,
		"EarlierCancellationsAreFoundWhereverTheyLieInABatch": testEarlierCancellationsAreFoundWhereverTheyLieInABatch,
		"WhatIsLeftOfABacklogIsNoSurprise":                    testWhatIsLeftOfABacklogIsNoSurprise,
		"ASweepPagesThroughOpenOrders":                        testASweepPagesThroughOpenOrders,
		"TheBrakeHoldsSurprisesUntilTheyAreApproved":          testTheBrakeHoldsSurprisesUntilTheyAreApproved,
		"UndoingAnEditEndsTheBrakesHolds":                     testUndoingAnEditEndsTheBrakesHolds,
		"ARevivedOrderIsHeld":                                 testARevivedOrderIsHeld,
		"FailuresWaitForTheirRetry":                           testFailuresWaitForTheirRetry,
		"AHookThatCancelsIsAskedAgainAfterALostAnswer":        testAHookThatCancelsIsAskedAgainAfterALostAnswer,
		"AnEventMakesNoOrderDueBeforeItWasSent":               testAnEventMakesNoOrderDueBeforeItWasSent,
		"ANamespaceServesOneTable":                            testANamespaceServesOneTable,
		"AWorkerWithoutASafeguardIsHeld":                      testAWorkerWithoutASafeguardIsHeld,
		"ACheckpointNeedsItsEpochAndNoLostCommits":            testACheckpointNeedsItsEpochAndNoLostCommits,
		"APreviewChangesNothing":                              testAPreviewChangesNothing,
		"HistoryIsFilteredByTimeAndType":                      testHistoryIsFilteredByTimeAndType,
		"AWebhookStartsWhenItIsAdded":                         testAWebhookStartsWhenItIsAdded,
		"EachReopeningGetsItsVerdict":                         testEachReopeningGetsItsVerdict,
		"ReopeningTakesOnlyTheStockThatIsLeft":                testReopeningTakesOnlyTheStockThatIsLeft,
		"ReopeningRacesWithCheckoutsWithoutOverselling":       testReopeningRacesWithCheckoutsWithoutOverselling,
		"ARehearsalFindsAReopeningThatDoesNotUndo":            testARehearsalFindsAReopeningThatDoesNotUndo,
		"EachLeadRemindsOnceAndOnlyTheNearest":                testEachLeadRemindsOnceAndOnlyTheNearest,
		"ActivityHasTheNewestOrdersAndWeighsEachAlike":        testActivityHasTheNewestOrdersAndWeighsEachAlike,
		"ActivitySamplesSmallBatchesAndMissesNoLargeOne":      testActivitySamplesSmallBatchesAndMissesNoLargeOne,
		"StuckOrdersAreListedInPages":                         testStuckOrdersAreListedInPages,
		"ASettledOrderShowsItsDeadlineIfItCanBeRead":          testASettledOrderShowsItsDeadlineIfItCanBeRead,
		"RulesKeepTheirOrdersApart":                           testRulesKeepTheirOrdersApart,
	} {
		t.Run(name, func(t *testing.T) { test(t, newFixture(t)) })
	}
}
