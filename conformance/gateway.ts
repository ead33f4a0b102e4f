// npm run conformance:gateway -- [SCENARIO]
// The server scenarios, through a gateway in front of the fixture, which is pinned to each era in turn.
import { fileURLToPath } from 'node:url';
import { serve } from 'tieline';
import { createGateway } from 'tieline/gateway';
import { ALWAYS_SKIPPED, type Excuses, type Outcome, report } from './outcomes.ts';
import { createFixture } from './server/fixture.ts';
import { judgeServer, SUITE_REVISIONS } from './suite.ts';

const [OLD, MODERN] = SUITE_REVISIONS;

/** The checks of the task scenarios that need no task. */
const WITHOUT_A_TASK = [
  'wire-schema-valid',
  'tasks-sync-tool-call',
  'tasks-removed-tasks-list',
  'tasks-immediate-result-shortcut',
  'tasks-headers-tolerate-mcp-method-on-tools-call',
  'tasks-headers-reject-mismatched-method',
  'sep-2663-tasks-methods-non-declaring',
  'sep-2663-server-rejects-undeclared-client',
  'sep-2663-tasks-result-removed-method-not-found',
  'sep-2663-legacy-task-param-ignored',
  'sep-2663-tasks-get-invalid-task-id-32602',
];

/** What an old server cannot tell a gateway, with the checks that may fail for that reason. Any other must pass. */
const BEYOND_AN_OLD_SERVER = [
  {
    scenarios: /^tasks-/,
    checks: new RegExp(`^FAILURE (?!(${WITHOUT_A_TASK.join('|')}):)`),
    reason: 'an old server has no tasks extension, so the gateway in front of it declares none',
  },
  {
    scenarios: /^server-stateless$/,
    checks: /sep-2575-(server-rejects-undeclared-capability|missing-capability-http-400)/,
    reason: 'an old server reports a missing capability as the text of a tool error, and has no -32021',
  },
  {
    scenarios: /^input-required-result-basic-elicitation$/,
    checks: /missing expected key "user_name"/,
    reason: "an old server's questions have no keys, and the suite expects a particular one",
  },
  {
    scenarios: /^input-required-result-ignore-extra-params$/,
    checks: /sep-2322-ignore-unexpected-params/,
    reason: 'it answers, under that key, a question that the old server has not asked yet',
  },
];

function excusesFor(outcomes: readonly Outcome[]): Excuses {
  const excused = outcomes.flatMap(({ scenario, problems }) =>
    BEYOND_AN_OLD_SERVER.filter(
      ({ scenarios, checks }) => scenarios.test(scenario) && problems.every((problem) => checks.test(problem)),
    ).map(({ reason }) => [scenario, reason]),
  );
  return Object.fromEntries(excused);
}

const [scenario] = process.argv.slice(2);
for (const behind of SUITE_REVISIONS) {
  for (const revision of SUITE_REVISIONS) {
    const fixture = await serve(createFixture(), { port: 0, revisions: [behind] });
    const servers = { fixture: { url: fixture.url } };
    const gateway = await serve(await createGateway({ servers, questions: ['elicitation', 'sampling', 'roots'] }), {
      port: 0,
    });
    try {
      const folder = fileURLToPath(new URL(`gateway-results/${revision}-to-${behind}`, import.meta.url));
      const outcomes = await judgeServer(gateway.url, { revision, scenario, folder });
      const excuses = { ...(revision === MODERN && behind === OLD && excusesFor(outcomes)), ...ALWAYS_SKIPPED };
      if (outcomes.length > 0 && !report(`${revision} to ${behind}`, outcomes, excuses)) process.exitCode = 1;
    } finally {
      await gateway.close();
      await fixture.close();
    }
  }
}
