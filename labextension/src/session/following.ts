import { type RefObject, useEffect } from 'react';
import type { RunsModel } from '../models/runs';

/** Scroll positions are fractional, so "at the end" needs some slack. */
const SLACK_PX = 8;

/**
 * Keep the scroller at its end while the runs are followed. Scrolling up holds them, and
 * scrolling back down to the end follows again.
 */
export function useFollowing(scroller: RefObject<HTMLElement>, runs: RunsModel): void {
  useEffect(() => {
    const node = scroller.current;
    const content = node?.firstElementChild;
    if (!node || !content) {
      return;
    }
    const fromEnd = () => node.scrollHeight - node.clientHeight - node.scrollTop;
    let top = node.scrollTop;
    let height = node.scrollHeight;

    // The browser also scrolls when content shrinks. That is not the person's doing.
    const noticeScroll = () => {
      const moved = node.scrollTop - top;
      const shrunk = Math.min(0, node.scrollHeight - height);
      top = node.scrollTop;
      height = node.scrollHeight;
      if (runs.isFollowing && moved < shrunk - 1 && fromEnd() > SLACK_PX) {
        runs.hold();
      } else if (!runs.isFollowing && moved > 0 && fromEnd() <= SLACK_PX && !runs.laterCount) {
        runs.follow();
      }
    };
    const stick = () => {
      if (runs.isFollowing && node.clientHeight > 0) {
        node.scrollTop = node.scrollHeight;
        top = node.scrollTop;
        height = node.scrollHeight;
      }
    };
    let wasFollowing = runs.isFollowing;
    const onRunsChanged = () => {
      if (runs.isFollowing && !wasFollowing) {
        stick();
      }
      wasFollowing = runs.isFollowing;
    };

    const observer = new ResizeObserver(stick);
    observer.observe(node);
    observer.observe(content);
    node.addEventListener('scroll', noticeScroll, { passive: true });
    runs.changed.connect(onRunsChanged);
    return () => {
      observer.disconnect();
      node.removeEventListener('scroll', noticeScroll);
      runs.changed.disconnect(onRunsChanged);
    };
  }, [scroller, runs]);
}
