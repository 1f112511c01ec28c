
// Added to the end of simcord's app.js, and uses that file's variables.
{
  const MENU_MILLISECONDS = 1000;
  const RETRY_MILLISECONDS = 30;
  const NOT_FROM_THE_BOX = { draftVersion: -1, composerModeVersion: -1 };
  const MEMBER_ACTIONS = /_message$|^(run_command|click|select|modal_submit)$/;
  const element = (tag, properties) => Object.assign(document.createElement(tag), properties);

  // Times show in the visitor's zone, as on Discord. simcord replaces the profile with each update.
  const timezone = Intl.DateTimeFormat().resolvedOptions().timeZone;
  let localProfile = { ...state.profile, timezone };
  Object.defineProperty(state, "profile", {
    get: () => localProfile,
    set: (profile) => { localProfile = { ...profile, timezone }; },
  });

  // The bar at the top picks the channel and the member.
  const channelMenu = element("select", { ariaLabel: "Channel" });
  const memberMenu = element("select", { ariaLabel: "Member" });
  const bar = element("nav", { id: "demo-bar" });
  const notice = element("p", { id: "demo-notice", role: "alert" });
  bar.append(element("strong", { textContent: document.title }), channelMenu, "as", memberMenu);
  document.getElementById("toolbar").before(bar);
  ui.composerForm.before(notice);

  const navigate = (body) => request("/api/pages?navigate", "POST", body);
  const go = async (body) => location.assign((await navigate(body)).url);
  let menus = null;

  function fill(menu, choices, selected) {
    menu.replaceChildren(...choices.map(([value, label]) => new Option(label, value, false, value === selected)));
  }

  async function updateMenus() {
    let latest;
    try {
      latest = await navigate({});
    } catch {
      notice.textContent = "The demo has stopped. Start it again, and open the new address.";
      return;
    }
    if (JSON.stringify(latest) !== JSON.stringify(menus)) {
      menus = latest;
      fill(channelMenu, menus.channels, menus.channel);
      fill(memberMenu, menus.members, menus.member);
    }
    setTimeout(updateMenus, MENU_MILLISECONDS);
  }
  updateMenus();
  bar.addEventListener("change", () => go({ channel: channelMenu.value, member: memberMenu.value }));

  // simcord empties the box only once a message has arrived, and ignores Enter until then.
  // Here a message leaves the box at once, and waits in a queue.
  const queue = [];
  let sending = null;

  function setText(text) {
    ui.composer.value = text;
    ui.composer.dispatchEvent(new Event("input", { bubbles: true }));
  }

  function sendNext() {
    if (!queue.length) return;
    if (state.authorized && menus && !actions.admissionBlocked()) {
      sending = queue.shift();
      if (menus.isForum && !sending.content.startsWith("/")) {
        go({ post: sending.content });
      } else {
        syncActionContext();
        actions.dispatch("send_message", sending, NOT_FROM_THE_BOX);
      }
    }
    setTimeout(sendNext, RETRY_MILLISECONDS);
  }

  document.addEventListener("submit", (event) => {
    const { editTargetId, replyToId } = composer.report();
    if (event.target !== ui.composerForm || composer.input() !== ui.composer || editTargetId) return;
    event.preventDefault();
    event.stopPropagation();
    const content = ui.composer.value.trim();
    if (!content) return;
    notice.textContent = "";
    setText("");
    composer.cancelMode();
    queue.push({ target_id: state.targetId, content, reply_to_id: replyToId });
    sendNext();
  }, true);

  // The result of every action passes through here.
  const receiveAction = commandPicker.receiveAction;
  commandPicker.receiveAction = (kind, receipt, ...rest) => {
    receiveAction(kind, receipt, ...rest);
    if (!MEMBER_ACTIONS.test(kind)) return;
    const hasFailed = receipt.rejected || receipt.settlement !== "settled";
    notice.textContent = hasFailed ? receipt.notice || "That did not work. Check it and try again." : "";
    if (hasFailed && kind === "send_message" && !ui.composer.value) setText(sending.content);
  };

  // The mention is put back when an edit is saved, so its raw form need not be in the box.
  const edit = composer.setEditMessage;
  composer.setEditMessage = (message) => {
    edit({ ...message, content: String(message.content || "").replace(/^<@\d+>/, "@Parlour") });
  };

  // After a command is picked, Enter runs it and typing fills its first option. The arrow keys pick another option.
  let isPickingOption = false;
  document.addEventListener("keydown", (event) => {
    const isOnCommand = event.target.matches(".command-chip");
    if (isOnCommand && event.key === "Enter" && !isPickingOption) {
      event.preventDefault();
      event.stopPropagation();
      ui.composerForm.requestSubmit();
    } else if (isOnCommand && /^\S$/u.test(event.key) && !event.ctrlKey && !event.metaKey) {
      document.querySelector(".command-suggestion.is-active")?.click();
    }
    isPickingOption = isOnCommand && event.key.startsWith("Arrow");
  }, true);

  // simcord opens at the oldest message, and stops following when a command enlarges the box.
  const scroller = document.getElementById("channel-timeline");
  const messages = document.getElementById("channel-message-list");
  let newest = null;
  new MutationObserver(() => {
    if (newest === messages.lastElementChild) return;
    newest = messages.lastElementChild;
    scroller.scrollTop = scroller.scrollHeight;
    scroller.dispatchEvent(new Event("scroll"));
  }).observe(messages, { childList: true });
}
