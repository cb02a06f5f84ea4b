import { describe, expect, it } from 'vitest';
import { SessionsModel } from '../src/models/sessions';
import { FakeServer } from './fakes';
import { nextChange, watchAndLoad } from './wait';

const ids = (model: SessionsModel) => model.shown.map(session => session.session_id);

describe('the sessions', () => {
  it('are listed active first, with the most recently active one expanded', async () => {
    const server = new FakeServer();
    const old = server.addSession('old');
    server.addSession('young');
    server.addSession('closed', { state: 'closed' });
    old.last_activity = server.tick();
    server.addSession('stopped', { state: 'stopped' });

    const model = await watchAndLoad(new SessionsModel(server));
    expect(ids(model)).toEqual(['old', 'young', 'stopped', 'closed']);
    expect(ids(model).filter(id => model.isExpanded(id))).toEqual(['old']);
  });

  it('do not flip between two agents at work, but follow the one that goes on', async () => {
    const server = new FakeServer();
    const other = server.addSession('other');
    server.addSession('first');
    const model = await watchAndLoad(new SessionsModel(server));

    server.updateSession(other, { last_activity: server.tick(2) });
    await nextChange(model);
    expect(model.featured?.session_id).toBe('first');

    server.updateSession(other, { last_activity: server.tick(60) });
    await nextChange(model);
    expect(model.featured?.session_id).toBe('other');
  });

  it('expand a new session, and leave expanded what the person expanded', async () => {
    const server = new FakeServer();
    server.addSession('chosen');
    server.addSession('featured');
    const model = await watchAndLoad(new SessionsModel(server));
    model.setExpanded('chosen', true);

    server.addSession('new');
    await nextChange(model);
    expect(ids(model).filter(id => model.isExpanded(id))).toEqual(['new', 'chosen']);
  });

  it('are filtered by every word, in any case and with any accents', async () => {
    const server = new FakeServer();
    server.addSession('a', { name: 'Sales report' });
    server.addSession('b', { name: 'sales Café Łódź', language: 'shell' });
    server.addSession('c', { language: 'shell' });
    const model = await watchAndLoad(new SessionsModel(server));
    model.setFilter(' SHELL  sales cafe lodz');
    expect(ids(model)).toEqual(['b']);
  });

  it('are selected only as far as the filter shows them', async () => {
    const server = new FakeServer();
    server.addSession('a', { name: 'keep' });
    server.addSession('b', { name: 'scratch' });
    const model = await watchAndLoad(new SessionsModel(server));
    model.setSelecting(true);
    model.setSelected(['a', 'b'], true);
    model.setFilter('scratch');
    expect(model.selection).toEqual(new Set(['b']));
  });

  it('read only what changed, and forget a deleted record', async () => {
    const server = new FakeServer();
    server.addSession('kept');
    server.addSession('gone');
    const model = await watchAndLoad(new SessionsModel(server));

    server.requests = [];
    server.sessions.pop();
    server.feed.emit({ session_id: 'gone', state: 'deleted' });
    await nextChange(model);
    expect(ids(model)).toEqual(['kept']);
    expect(server.requests).toEqual(['sessions/gone']);
  });

  it('come in pages, and an active one is first however old it is', async () => {
    const server = new FakeServer();
    server.addSession('veteran');
    for (let n = 0; n < 600; n++) {
      server.addSession(`s${n}`, { state: 'closed', name: n === 0 ? 'needle' : null });
    }
    const model = await watchAndLoad(new SessionsModel(server));
    expect(ids(model)).toHaveLength(1 + 20);
    expect(ids(model).slice(0, 2)).toEqual(['veteran', 's599']);

    model.setFilter('needle');
    expect([ids(model), model.hasMore]).toEqual([[], true]);
    await model.showMore();
    expect([ids(model), model.hasMore]).toEqual([['s0'], false]);
  });
});
