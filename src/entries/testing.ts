export { type Answer, type TestClient, type TestClientOptions, testClient } from '../testing/test-client.ts';
