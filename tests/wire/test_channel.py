from types import SimpleNamespace

from antiphon.wire.channel import LABEL, MAX_UNSENT_BYTES, MAX_WAITING, EventChannel


def open_channel(label=LABEL):
    sent = []
    return SimpleNamespace(
        label=label, readyState="open", bufferedAmount=0, sent=sent, send=sent.append, on=lambda *_: None
    )


def test_the_earliest_messages_wait_for_the_channel_and_the_rest_are_counted():
    events, channel = EventChannel(print), open_channel()
    messages = [str(number) for number in range(MAX_WAITING + 10)]
    for message in messages:
        events.send(message)
    events.attach(channel)
    assert (channel.sent, events.messages_dropped) == (messages[:MAX_WAITING], 10)


def test_only_the_first_channel_with_our_label_is_used():
    events, channels = EventChannel(print), [open_channel("chat"), open_channel(), open_channel()]
    for channel in channels:
        events.attach(channel)
    events.send("hello")
    assert [channel.sent for channel in channels] == [[], ["hello"], []]


def test_nothing_piles_up_for_a_far_end_that_does_not_read():
    events, channel = EventChannel(print), open_channel()
    events.attach(channel)
    channel.bufferedAmount = MAX_UNSENT_BYTES + 1
    events.send("dropped")
    channel.bufferedAmount = 0
    events.send("kept")
    assert (channel.sent, events.messages_dropped) == (["kept"], 1)
