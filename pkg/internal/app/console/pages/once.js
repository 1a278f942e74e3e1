// A second click would send a form again, and the browser would then drop the first answer, such as a new key.
// Each button has its own wait, since a download leaves the page open.
const sentAt = new WeakMap();
addEventListener("submit", (event) => {
  if (!(event instanceof SubmitEvent) || !(event.target instanceof HTMLFormElement) || event.target.method !== "post") return;
  const sender = event.submitter ?? event.target;
  if (event.timeStamp - (sentAt.get(sender) ?? -Infinity) < 3000) event.preventDefault();
  else sentAt.set(sender, event.timeStamp);
});
